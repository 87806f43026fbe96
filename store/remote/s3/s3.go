// Package s3 lets [remote.Open] reach s3:// URLs, in Amazon S3 or in a server that speaks its protocol.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// Options say how to reach S3. A field that is not set comes from the usual AWS variables and files.
type Options struct {
	// Credentials sign the requests. If there are none, or the server refuses them, a public bucket is still read.
	Credentials aws.CredentialsProvider
	// Endpoint is the URL of a server other than Amazon's.
	Endpoint string
	// Region is where to ask first. The bucket's own region is learned from the answer.
	Region string
	// InstanceCredentials allows asking the machine's metadata service for credentials, when no others are found.
	// LEDGERSTORE_INSTANCE_CREDENTIALS=1 in the environment does the same.
	InstanceCredentials bool
}

// Cloud returns S3 as an entry for [remote.Options].Clouds. Nothing is read until a location names a bucket.
func Cloud(o Options) remote.Cloud { return remote.Cloud(transfer.NewCloud("s3", o.open)) }

func (o Options) open(ctx context.Context, client *transfer.Client) (transfer.Backend, error) {
	useInstance, err := transfer.InstanceCredentialsAllowed(o.InstanceCredentials)
	if err != nil {
		return nil, err
	}
	metadata := imds.ClientDisabled
	if useInstance {
		metadata = imds.ClientDefaultEnableState
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithCredentialsProvider(o.Credentials),
		config.WithRegion(o.Region),
		config.WithEC2IMDSClientEnableState(metadata),
		config.WithDefaultsMode(aws.DefaultsModeStandard), // "auto" asks the metadata address
		config.WithDefaultRegion("us-east-1"),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(client.Stall)), // fetches credentials
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if configured, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		client.SetTLS(configured.GetTransport().TLSClientConfig) // AWS_CA_BUNDLE
	}

	// The SDK settles on one of these two when it finds no other credentials.
	fromInstance := aws.IsCredentialsProvider(cfg.Credentials, (*ec2rolecreds.Provider)(nil)) ||
		aws.IsCredentialsProvider(cfg.Credentials, (*endpointcreds.Provider)(nil))
	unsigned := newBucket(client, cfg, o.Endpoint, true)
	if o.Credentials == nil && fromInstance && !useInstance {
		return unsigned, nil
	}
	return transfer.MaybePublic(newBucket(client, cfg, o.Endpoint, false), unsigned, client.Logger), nil
}

// An upload has at most 10,000 parts, so this size allows files of 117 GiB. Five parts are in memory at most.
const partSize = 12 << 20

// bucket is a tree in Amazon S3 or in a server that speaks its protocol.
type bucket struct {
	root      *url.URL
	client    *s3.Client
	region    atomic.Pointer[string] // corrected by the first answer from a wrong one
	anonymous bool
}

func newBucket(client *transfer.Client, cfg aws.Config, endpoint string, anonymous bool) *bucket {
	b := &bucket{root: client.Root, anonymous: anonymous}
	if anonymous {
		cfg.Credentials = aws.AnonymousCredentials{}
	}
	b.region.Store(&cfg.Region)
	b.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: client, CheckRedirect: keepRedirect}
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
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

// call runs one of the client's operations in the bucket's region, and translates its error.
func call[In, Out any](ctx context.Context, b *bucket, operation func(context.Context, In, ...func(*s3.Options)) (Out, error), in In) (Out, error) {
	region := *b.region.Load()
	inRegion := func(o *s3.Options) { o.Region = region }
	out, err := operation(ctx, in, inRegion)
	if resp := responseOf(err); resp != nil {
		if actual := cmp.Or(resp.Header.Get("X-Amz-Bucket-Region"), region); actual != region {
			region = actual
			b.region.Store(&actual)
			out, err = operation(ctx, in, inRegion)
		}
	}
	resp := responseOf(err)
	if resp == nil {
		return out, err
	}
	var code string
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		code = apiErr.ErrorCode()
	}
	switch {
	case code == "RequestTimeout", code == "InternalError", code == "SlowDown":
		return out, transfer.TransientRefusal(resp.Response, code)
	case resp.StatusCode < http.StatusMultipleChoices:
		return out, err
	case b.anonymous:
		return out, transfer.Anonymously(transfer.Refusal(resp.Response, code), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	}
	return out, transfer.Refusal(resp.Response, code)
}

// responseOf returns the bucket's answer behind err. A failure to get credentials has none.
func responseOf(err error) *smithyhttp.Response {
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

func (b *bucket) key(name string) *string { return aws.String(transfer.ObjectKey(b.root, name)) }

func (b *bucket) Get(ctx context.Context, name string, offset int64) (transfer.Download, error) {
	in := &s3.GetObjectInput{Bucket: &b.root.Host, Key: b.key(name)}
	if offset > 0 {
		in.Range = aws.String(transfer.RangeFrom(offset))
	}
	out, err := call(ctx, b, b.client.GetObject, in)
	if err != nil {
		return transfer.Download{}, err
	}
	return transfer.NewDownload(out.Body, aws.ToInt64(out.ContentLength), aws.ToString(out.ETag), aws.ToString(out.ContentRange))
}

func (b *bucket) Stat(ctx context.Context, name string) error {
	_, err := call(ctx, b, b.client.HeadObject, &s3.HeadObjectInput{Bucket: &b.root.Host, Key: b.key(name)})
	return err
}

func (b *bucket) List(ctx context.Context, dir string, limit int) ([]string, error) {
	prefix := transfer.ObjectPrefix(b.root, dir)
	in := &s3.ListObjectsV2Input{Bucket: &b.root.Host, Prefix: &prefix, Delimiter: aws.String("/"), MaxKeys: aws.Int32(int32(limit))}
	return transfer.ListPages(prefix, limit, func(token string) (keys []string, next string, err error) {
		if token != "" {
			in.ContinuationToken = &token
		}
		out, err := call(ctx, b, b.client.ListObjectsV2, in)
		if err != nil {
			return nil, "", err
		}
		for _, object := range out.Contents {
			keys = append(keys, aws.ToString(object.Key))
		}
		for _, subdirectory := range out.CommonPrefixes {
			keys = append(keys, aws.ToString(subdirectory.Prefix))
		}
		return keys, aws.ToString(out.NextContinuationToken), nil
	})
}

func (b *bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	upload := func(ctx context.Context, in transfermanager.UploadObjectInput, options ...func(*s3.Options)) (any, error) {
		client := &quietClient{Client: s3.New(b.client.Options(), options...)}
		uploader := transfermanager.New(client, func(o *transfermanager.Options) {
			o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, 3
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.FailTimeout = abortTimeout
		})
		return nil, transfer.Upload(write, func(body io.Reader) error {
			in.Body = body
			_, err := uploader.UploadObject(ctx, &in)
			return cmp.Or(err, client.failure)
		})
	}
	in := transfermanager.UploadObjectInput{Bucket: &b.root.Host, Key: b.key(name)}
	if control := transfer.CacheControl(name); control != "" {
		in.CacheControl = &control
	}
	_, err := call(ctx, b, upload, in)
	return err
}

// abortTimeout bounds the deletion of a failed upload's parts. They are invisible but take space.
const abortTimeout = time.Second

// A quietClient keeps the failure of an upload's last request from the uploader, which would print it with its URL.
type quietClient struct {
	*s3.Client
	failure error
}

func (c *quietClient) CompleteMultipartUpload(ctx context.Context, in *s3.CompleteMultipartUploadInput, o ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error) {
	if _, c.failure = c.Client.CompleteMultipartUpload(ctx, in, o...); c.failure != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = c.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: in.Bucket, Key: in.Key, UploadId: in.UploadId})
	}
	return &s3.CompleteMultipartUploadOutput{}, nil
}
