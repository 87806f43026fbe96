package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	gcsScope       = "https://www.googleapis.com/auth/devstorage.read_write"
	gcsAnswerLimit = 16 << 20
)

// gcsBucket is a tree in Google Cloud Storage. It makes its four requests itself:
// Google's client has its own retries, and its own search for credentials.
type gcsBucket struct {
	root     *url.URL
	endpoint *url.URL
	client   *http.Client
	tokens   oauth2.TokenSource // nil for anonymous access
}

func openGCS(ctx context.Context, root *url.URL, t *transport, logger *slog.Logger) (backend, error) {
	b := &gcsBucket{root: root, client: t.client(), endpoint: &url.URL{Scheme: "https", Host: "storage.googleapis.com"}}
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if emulator == "" {
		tokens, err := googleTokens(ctx, b.client)
		return b.withTokens(tokens, logger), err
	}
	// As in Google's clients, an emulator is sent no credentials.
	if !urlPrefix.MatchString(emulator) {
		emulator = "http://" + emulator
	}
	u, err := parseLocation(emulator)
	if err != nil {
		return nil, fmt.Errorf("STORAGE_EMULATOR_HOST: %w", err)
	}
	b.endpoint = &url.URL{Scheme: u.Scheme, Host: u.Host}
	return b, nil
}

// withTokens returns an anonymous bucket's twin that uses tokens, unless there are none.
func (b *gcsBucket) withTokens(tokens oauth2.TokenSource, logger *slog.Logger) backend {
	if tokens == nil {
		return b
	}
	signed := *b
	signed.tokens = tokens
	return &maybePublic{signed: &signed, unsigned: b, logger: logger}
}

// googleTokens finds the application default credentials, or returns nil.
func googleTokens(ctx context.Context, client *http.Client) (oauth2.TokenSource, error) {
	useInstance, err := instanceCredentialsAllowed()
	if err != nil {
		return nil, err
	}
	path := googleCredentialsFile()
	switch {
	case path == "" && useInstance:
		return google.ComputeTokenSource("", gcsScope), nil
	case path == "":
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the Google credentials: %w", err)
	}
	// The source keeps this context for every later refresh.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	credentials, err := google.CredentialsFromJSON(ctx, data, gcsScope)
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
	if path := filepath.Join(config, "gcloud", "application_default_credentials.json"); filepath.IsAbs(path) && exists(path) {
		return path
	}
	return ""
}

// authorize adds a token to req. The source takes no context, so it is waited for from the side.
func (b *gcsBucket) authorize(req *http.Request) error {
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
	case <-req.Context().Done():
		return req.Context().Err()
	case err := <-done:
		if err != nil {
			return tokenFailure(err)
		}
	}
	token.SetAuthHeader(req)
	return nil
}

// tokenFailure takes all but a refusal as transient, since oauth2 flattens network errors to text.
func tokenFailure(err error) error {
	err = fmt.Errorf("get a Google access token: %w", err)
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && refused.Response.StatusCode < http.StatusInternalServerError && refused.Response.StatusCode != http.StatusTooManyRequests {
		return err
	}
	return transientError{error: err}
}

func (b *gcsBucket) request(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Request, error) {
	u := join(b.endpoint, path)
	u.RawQuery = query.Encode()
	req, err := newRequest(ctx, method, u, body)
	if err != nil {
		return nil, err
	}
	return req, b.authorize(req)
}

// call makes a request that has no body and a short answer.
func (b *gcsBucket) call(ctx context.Context, method, path string, query url.Values) ([]byte, error) {
	req, err := b.request(ctx, method, path, query, nil)
	if err != nil {
		return nil, err
	}
	answer, err := exchange(b.client, req, gcsAnswerLimit)
	return answer, b.explain(err)
}

func (b *gcsBucket) explain(err error) error {
	if b.tokens != nil {
		return err
	}
	return anonymously(err, "GOOGLE_APPLICATION_CREDENTIALS")
}

func (b *gcsBucket) objectPath(name string) string {
	return b.root.Host + "/" + objectKey(b.root, name)
}

func (b *gcsBucket) get(ctx context.Context, name string, offset int64) (download, error) {
	req, err := b.request(ctx, http.MethodGet, b.objectPath(name), nil, nil)
	if err != nil {
		return download{}, err
	}
	if strings.HasSuffix(req.URL.Path, ".gz") {
		// Otherwise the server unzips an object that is stored with Content-Encoding: gzip.
		req.Header.Set("Accept-Encoding", "gzip")
	}
	d, err := fetch(b.client, req, offset)
	return d, b.explain(err)
}

func (b *gcsBucket) stat(ctx context.Context, name string) error {
	_, err := b.call(ctx, http.MethodHead, b.objectPath(name), nil)
	return err
}

func (b *gcsBucket) list(ctx context.Context, dir string, limit int) ([]string, error) {
	prefix := objectPrefix(b.root, dir)
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "maxResults": {strconv.Itoa(limit)}}
	answer, err := b.call(ctx, http.MethodGet, "storage/v1/b/"+b.root.Host+"/o", query)
	if err != nil {
		return nil, err
	}
	var page struct {
		Items    []struct{ Name string }
		Prefixes []string
	}
	if err := json.Unmarshal(answer, &page); err != nil {
		return nil, fmt.Errorf("the listing is malformed: %w", err)
	}
	keys := page.Prefixes
	for _, item := range page.Items {
		keys = append(keys, item.Name)
	}
	return firstSorted(namesUnder(prefix, keys), limit), nil
}

// put sends the object's metadata and then its content, as the two parts of one request.
func (b *gcsBucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	metadata := gcsMetadata{Name: objectKey(b.root, name), CacheControl: cacheControl(name)}
	boundary := multipart.NewWriter(nil).Boundary()
	writeParts := func(w io.Writer) error { return metadata.writeWith(w, boundary, write) }
	return upload(writeParts, func(body io.Reader) error {
		req, err := b.request(ctx, http.MethodPost, "upload/storage/v1/b/"+b.root.Host+"/o", url.Values{"uploadType": {"multipart"}}, body)
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "multipart/related; boundary="+boundary)
		_, err = exchange(b.client, req, gcsAnswerLimit)
		return b.explain(err)
	})
}

type gcsMetadata struct {
	Name         string `json:"name"`
	CacheControl string `json:"cacheControl,omitempty"`
}

func (m gcsMetadata) writeWith(w io.Writer, boundary string, writeContent func(io.Writer) error) error {
	parts := multipart.NewWriter(w)
	writePart := func(contentType string, write func(io.Writer) error) error {
		part, err := parts.CreatePart(textproto.MIMEHeader{"Content-Type": {contentType}})
		if err != nil {
			return err
		}
		return write(part)
	}
	if err := parts.SetBoundary(boundary); err != nil {
		return err
	}
	if err := writePart("application/json", func(w io.Writer) error { return json.NewEncoder(w).Encode(m) }); err != nil {
		return err
	}
	if err := writePart("application/octet-stream", writeContent); err != nil {
		return err
	}
	return parts.Close()
}
