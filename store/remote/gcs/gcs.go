// Package gcs lets [remote.Open] reach gs:// URLs, in Google Cloud Storage.
package gcs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

const (
	scope       = "https://www.googleapis.com/auth/devstorage.read_write"
	answerLimit = 16 << 20
)

// Options say how to reach Google Cloud Storage.
type Options struct {
	// Tokens authorize the requests. The default is the file that GOOGLE_APPLICATION_CREDENTIALS names, or else gcloud's.
	// If there are none, or the server refuses them, a public bucket is still read.
	Tokens oauth2.TokenSource
	// Endpoint is the URL of a server other than Google's. The default is STORAGE_EMULATOR_HOST.
	// Such a server is sent no credentials except Tokens.
	Endpoint string
	// InstanceCredentials allows asking the machine's metadata service for credentials, when no others are found.
	// LEDGERSTORE_INSTANCE_CREDENTIALS=1 in the environment does the same.
	InstanceCredentials bool
}

// Cloud returns Google Cloud Storage as an entry for [remote.Options].Clouds. Nothing is read until a location names a bucket.
func Cloud(o Options) remote.Cloud { return remote.Cloud(transfer.NewCloud("gs", o.open)) }

func (o Options) open(ctx context.Context, client *transfer.Client) (_ transfer.Backend, err error) {
	b := &bucket{client: client, endpoint: &url.URL{Scheme: "https", Host: "storage.googleapis.com"}}
	if endpoint := cmp.Or(o.Endpoint, os.Getenv("STORAGE_EMULATOR_HOST")); endpoint != "" {
		b.endpoint, err = parseEndpoint(endpoint)
	} else if o.Tokens == nil {
		o.Tokens, err = googleTokens(ctx, client.HTTP(), o.InstanceCredentials)
	}
	if err != nil {
		return nil, err
	}
	if o.Tokens == nil {
		return b, nil
	}
	return transfer.MaybePublic(&bucket{b.endpoint, client, o.Tokens}, b, client.Logger), nil
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	if !transfer.IsURL(endpoint) {
		endpoint = "http://" + endpoint
	}
	u, err := transfer.ParseLocation(endpoint)
	if err != nil {
		return nil, fmt.Errorf("the endpoint, or STORAGE_EMULATOR_HOST: %w", err)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// bucket is a tree in Google Cloud Storage. It makes its four requests itself:
// Google's client has its own retries, and its own search for credentials.
type bucket struct {
	endpoint *url.URL
	client   *transfer.Client
	tokens   oauth2.TokenSource // nil for anonymous access
}

// googleTokens finds the application default credentials, or returns nil.
func googleTokens(ctx context.Context, client *http.Client, allowInstance bool) (oauth2.TokenSource, error) {
	useInstance, err := transfer.InstanceCredentialsAllowed(allowInstance)
	if err != nil {
		return nil, err
	}
	path := googleCredentialsFile()
	switch {
	case path == "" && useInstance:
		return google.ComputeTokenSource("", scope), nil
	case path == "":
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the Google credentials: %w", err)
	}
	// The source keeps this context for every later refresh.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	var file struct{ Type google.CredentialsType } // the file is the user's own, so any type will do
	_ = json.Unmarshal(data, &file)                // the next call reports a malformed file
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, file.Type, scope)
	if err != nil {
		return nil, fmt.Errorf("the Google credentials in %s: %w", path, err)
	}
	return credentials.TokenSource, nil
}

func googleCredentialsFile() string {
	if path := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		return path
	}
	config := filepath.Join(os.Getenv("HOME"), ".config")
	if runtime.GOOS == "windows" {
		config = os.Getenv("APPDATA")
	}
	path := filepath.Join(config, "gcloud", "application_default_credentials.json")
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}

// authorize adds a token to header. The source takes no context, so it is waited for from the side.
func (b *bucket) authorize(ctx context.Context, header http.Header) error {
	if b.tokens == nil {
		return nil
	}
	var token *oauth2.Token
	done := make(chan error, 1)
	go func() {
		var err error
		token, err = b.tokens.Token()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err != nil {
			return tokenFailure(err)
		}
	}
	token.SetAuthHeader(&http.Request{Header: header})
	return nil
}

// tokenFailure takes all but a refusal as transient, since oauth2 flattens network errors to text.
func tokenFailure(err error) error {
	err = fmt.Errorf("get a Google access token: %w", err)
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && refused.Response != nil && refused.Response.StatusCode < http.StatusInternalServerError && refused.Response.StatusCode != http.StatusTooManyRequests {
		return err
	}
	return transfer.Transient(err)
}

// fetch sends a request, whose Header it may add to, with the bucket's token if it has one.
func (b *bucket) fetch(ctx context.Context, r transfer.Request) (transfer.Download, error) {
	if err := b.authorize(ctx, r.Header); err != nil {
		return transfer.Download{}, err
	}
	d, err := b.client.Fetch(ctx, r)
	if b.tokens == nil {
		err = transfer.Anonymously(err, "GOOGLE_APPLICATION_CREDENTIALS")
	}
	return d, err
}

// call makes a request that has a short answer.
func (b *bucket) call(ctx context.Context, r transfer.Request) ([]byte, error) {
	answer, err := b.fetch(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	return transfer.ReadAll(answer.Body, answerLimit)
}

func (b *bucket) request(method, path string, query url.Values) transfer.Request {
	u := transfer.Join(b.endpoint, path)
	u.RawQuery = query.Encode()
	return transfer.Request{Method: method, URL: u, Header: http.Header{}}
}

func (b *bucket) objectPath(name string) string {
	return b.client.Root.Host + "/" + transfer.ObjectKey(b.client.Root, name)
}

func (b *bucket) Get(ctx context.Context, name string, offset int64) (transfer.Download, error) {
	r := b.request(http.MethodGet, b.objectPath(name), nil)
	r.Offset = offset
	if strings.HasSuffix(r.URL.Path, ".gz") {
		// Otherwise the server unzips an object that is stored with Content-Encoding: gzip.
		r.Header.Set("Accept-Encoding", "gzip")
	}
	return b.fetch(ctx, r)
}

func (b *bucket) Stat(ctx context.Context, name string) error {
	_, err := b.call(ctx, b.request(http.MethodHead, b.objectPath(name), nil))
	return err
}

func (b *bucket) List(ctx context.Context, dir string, limit int) ([]string, error) {
	prefix := transfer.ObjectPrefix(b.client.Root, dir)
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "maxResults": {strconv.Itoa(limit)}}
	return transfer.ListPages(prefix, limit, func(token string) ([]string, string, error) {
		if token != "" {
			query.Set("pageToken", token)
		}
		answer, err := b.call(ctx, b.request(http.MethodGet, "storage/v1/b/"+b.client.Root.Host+"/o", query))
		if err != nil {
			return nil, "", err
		}
		var page struct {
			Items         []struct{ Name string }
			Prefixes      []string
			NextPageToken string
		}
		if err := json.Unmarshal(answer, &page); err != nil {
			return nil, "", fmt.Errorf("the listing is malformed: %w", err)
		}
		keys := page.Prefixes
		for _, item := range page.Items {
			keys = append(keys, item.Name)
		}
		return keys, page.NextPageToken, nil
	})
}

// Put sends the object's metadata and then its content, as the two parts of one request.
func (b *bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	metadata, err := json.Marshal(struct {
		Name         string `json:"name"`
		CacheControl string `json:"cacheControl,omitempty"`
	}{transfer.ObjectKey(b.client.Root, name), transfer.CacheControl(name)})
	if err != nil {
		return err
	}
	boundary := rand.Text()
	const startPart = "--%s\r\nContent-Type: %s\r\n\r\n"
	before := fmt.Sprintf(startPart+"%s\r\n"+startPart, boundary, "application/json", metadata, boundary, "application/octet-stream")
	after := "\r\n--" + boundary + "--\r\n"
	return transfer.Upload(write, func(content io.Reader) error {
		r := b.request(http.MethodPost, "upload/storage/v1/b/"+b.client.Root.Host+"/o", url.Values{"uploadType": {"multipart"}})
		r.Header.Set("Content-Type", "multipart/related; boundary="+boundary)
		r.Body = io.MultiReader(strings.NewReader(before), content, strings.NewReader(after))
		_, err := b.call(ctx, r)
		return err
	})
}
