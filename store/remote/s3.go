package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// An upload has at most 10,000 parts, so this size allows files of 156 GiB.
const s3PartSize = 16 << 20

// s3Bucket is a tree in Amazon S3 or in a server that speaks its protocol.
type s3Bucket struct {
	root      *url.URL
	client    *s3.Client
	region    atomic.Pointer[string] // corrected by the first answer from a wrong one
	anonymous bool
}

func openS3(ctx context.Context, root *url.URL, t *transport, logger *slog.Logger) (backend, error) {
	useInstance, err := instanceCredentialsAllowed()
	if err != nil {
		return nil, err
	}
	metadata := imds.ClientDisabled
	if useInstance {
		metadata = imds.ClientDefaultEnableState
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithEC2IMDSClientEnableState(metadata),
		config.WithDefaultsMode(aws.DefaultsModeStandard), // "auto" asks the metadata address
		config.WithDefaultRegion("us-east-1"),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(t.stall)), // fetches credentials
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		t.base.TLSClientConfig = client.GetTransport().TLSClientConfig // AWS_CA_BUNDLE
	}

	// The SDK settles on one of these two when it finds no other credentials.
	fromInstance := aws.IsCredentialsProvider(cfg.Credentials, (*ec2rolecreds.Provider)(nil)) ||
		aws.IsCredentialsProvider(cfg.Credentials, (*endpointcreds.Provider)(nil))
	unsigned := newS3Bucket(root, cfg, t, true)
	if fromInstance && !useInstance {
		return unsigned, nil
	}
	return &maybePublic{signed: newS3Bucket(root, cfg, t, false), unsigned: unsigned, logger: logger}, nil
}

func newS3Bucket(root *url.URL, cfg aws.Config, t *transport, anonymous bool) *s3Bucket {
	b := &s3Bucket{root: root, anonymous: anonymous}
	if anonymous {
		cfg.Credentials = aws.AnonymousCredentials{}
	}
	b.region.Store(&cfg.Region)
	b.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: t, CheckRedirect: keepRedirect}
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.UsePathStyle = o.BaseEndpoint != nil
		// Many servers other than Amazon's reject the optional checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return b
}

// keepRedirect leaves a redirect to call, since a signature holds for one host and region only.
func keepRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// call makes a request in the bucket's region and translates its error.
func (b *s3Bucket) call(request func(inRegion func(*s3.Options)) error) error {
	region := *b.region.Load()
	inRegion := func(o *s3.Options) { o.Region = region }
	err := request(inRegion)
	if resp := s3Response(err); resp != nil {
		if actual := cmp.Or(resp.Header.Get("X-Amz-Bucket-Region"), region); actual != region {
			region = actual
			b.region.Store(&actual)
			err = request(inRegion)
		}
	}
	resp := s3Response(err)
	if resp == nil {
		return err
	}
	var code string
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		code = apiErr.ErrorCode()
	}
	switch {
	case code == "RequestTimeout", code == "InternalError", code == "SlowDown":
		return transientError{statusError{resp.StatusCode, code}, retryAfter(resp.Header.Get("Retry-After"))} // whatever the status
	case resp.StatusCode < http.StatusMultipleChoices:
		return err
	case b.anonymous:
		return anonymously(refusal(resp.Response, code), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	}
	return refusal(resp.Response, code)
}

// s3Response returns the bucket's answer behind err. A failure to get credentials has none.
func s3Response(err error) *smithyhttp.Response {
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.Response == nil || failure.Response.Response == nil {
		return nil
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		if _, nested := errors.AsType[*smithy.OperationError](operation.Err); nested {
			return nil
		}
	}
	return failure.Response
}

func (b *s3Bucket) key(name string) *string { return aws.String(objectKey(b.root, name)) }

func (b *s3Bucket) get(ctx context.Context, name string, offset int64) (d download, err error) {
	in := &s3.GetObjectInput{Bucket: &b.root.Host, Key: b.key(name)}
	if offset > 0 {
		in.Range = aws.String(rangeFrom(offset))
	}
	err = b.call(func(inRegion func(*s3.Options)) error {
		out, err := b.client.GetObject(ctx, in, inRegion)
		if err == nil {
			d, err = newDownload(out.Body, aws.ToInt64(out.ContentLength), aws.ToString(out.ETag), aws.ToString(out.ContentRange))
		}
		return err
	})
	return d, err
}

func (b *s3Bucket) stat(ctx context.Context, name string) error {
	return b.call(func(inRegion func(*s3.Options)) error {
		_, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.root.Host, Key: b.key(name)}, inRegion)
		return err
	})
}

func (b *s3Bucket) list(ctx context.Context, dir string, limit int) ([]string, error) {
	prefix := objectPrefix(b.root, dir)
	in := &s3.ListObjectsV2Input{Bucket: &b.root.Host, Prefix: &prefix, Delimiter: aws.String("/"), MaxKeys: aws.Int32(int32(limit))}
	var keys []string
	err := b.call(func(inRegion func(*s3.Options)) error {
		out, err := b.client.ListObjectsV2(ctx, in, inRegion)
		if err != nil {
			return err
		}
		for _, object := range out.Contents {
			keys = append(keys, aws.ToString(object.Key))
		}
		for _, subdirectory := range out.CommonPrefixes {
			keys = append(keys, aws.ToString(subdirectory.Prefix))
		}
		return nil
	})
	return firstSorted(namesUnder(prefix, keys), limit), err
}

func (b *s3Bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	return b.call(func(inRegion func(*s3.Options)) error {
		uploader := manager.NewUploader(withoutChecksums{b.client}, manager.WithUploaderRequestOptions(inRegion), func(u *manager.Uploader) {
			u.PartSize, u.Concurrency = s3PartSize, 3
			u.LeavePartsOnError = true // its own clean-up fails once ctx has ended
		})
		return upload(write, func(body io.Reader) error {
			in := &s3.PutObjectInput{Bucket: &b.root.Host, Key: b.key(name), Body: body}
			if control := cacheControl(name); control != "" {
				in.CacheControl = &control
			}
			_, err := uploader.Upload(ctx, in)
			if failure, ok := errors.AsType[manager.MultiUploadFailure](err); ok {
				b.abort(ctx, name, failure.UploadID(), inRegion)
			}
			return err
		})
	})
}

// withoutChecksums removes the checksum that the uploader adds to a multipart upload whatever the client's setting.
type withoutChecksums struct{ *s3.Client }

func (c withoutChecksums) CreateMultipartUpload(ctx context.Context, in *s3.CreateMultipartUploadInput, o ...func(*s3.Options)) (*s3.CreateMultipartUploadOutput, error) {
	in.ChecksumAlgorithm = ""
	return c.Client.CreateMultipartUpload(ctx, in, o...)
}

func (c withoutChecksums) UploadPart(ctx context.Context, in *s3.UploadPartInput, o ...func(*s3.Options)) (*s3.UploadPartOutput, error) {
	in.ChecksumAlgorithm = ""
	return c.Client.UploadPart(ctx, in, o...)
}

// abort tries, briefly, to delete the parts of a failed upload. They are invisible but take space.
func (b *s3Bucket) abort(ctx context.Context, name, uploadID string, inRegion func(*s3.Options)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	in := &s3.AbortMultipartUploadInput{Bucket: &b.root.Host, Key: b.key(name), UploadId: &uploadID}
	_, _ = b.client.AbortMultipartUpload(ctx, in, inRegion)
}
