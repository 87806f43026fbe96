//go:build integration

package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	s3Bucket     = "ledgers"
	s3Key        = "test-key"
	s3Secret     = "test-secret"
	s3Identities = `{"identities": [
		{"name": "writer", "credentials": [{"accessKey": "` + s3Key + `", "secretKey": "` + s3Secret + `"}], "actions": ["Admin", "Read", "List", "Write"]},
		{"name": "anonymous", "actions": ["Read"]}]}`
)

// StartS3 runs SeaweedFS, whose weed must be on PATH. Anyone may read the bucket; listing and writing need Env's key.
// A new server waits about 15 s before it stores anything, so subtests should share one.
func StartS3(t testing.TB) Bucket {
	t.Helper()
	// Not t.TempDir, whose path can be too long for a socket.
	dir := must(os.MkdirTemp("", "weed"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(s3Identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=1MiB",
		"-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.config=" + filepath.Join(dir, "s3.json"), "-s3.localSocket=" + filepath.Join(dir, "s3.sock"), "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		// No flag moves this socket, which a killed server leaves behind.
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1])) })
	}
	log := must(os.Create(filepath.Join(dir, "log")))(t)
	defer log.Close()
	weed := exec.CommandContext(t.Context(), "weed", args...)
	weed.Dir, weed.Stdout, weed.Stderr = dir, log, log
	weed.Env = []string{"HOME=" + dir, "TMPDIR=" + dir}
	if err := weed.Start(); err != nil {
		t.Fatalf("start SeaweedFS (`make test-integration` installs it): %v", err)
	}
	t.Cleanup(func() { _ = weed.Wait() })

	endpoint := fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	if err := awaitBucket(t.Context(), endpoint); err != nil {
		t.Fatalf("SeaweedFS is not ready: %v\n%s", err, must(os.ReadFile(log.Name()))(t))
	}
	return Bucket{URL: "s3://" + s3Bucket, Env: append(NoCloud(t),
		"AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Secret)}
}

func freePorts(t testing.TB, count int) (ports []int) {
	for range count {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// awaitBucket creates the bucket, and returns once the server can store data in it.
func awaitBucket(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client := s3.New(s3.Options{
		BaseEndpoint: &endpoint, Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(s3Key, s3Secret, ""),
	})
	bucket, key := aws.String(s3Bucket), aws.String("ready")
	for ; ; time.Sleep(50 * time.Millisecond) {
		_, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
		if _, made := errors.AsType[*types.BucketAlreadyOwnedByYou](err); err == nil || made {
			_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader("ready")})
		}
		if err == nil {
			_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
}
