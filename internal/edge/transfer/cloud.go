package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// A Cloud opens the buckets of one URL scheme.
type Cloud struct {
	scheme string
	open   func(context.Context, *Client) (Backend, error)
}

// NewCloud returns the Cloud whose buckets open opens.
func NewCloud(scheme string, open func(context.Context, *Client) (Backend, error)) Cloud {
	return Cloud{scheme, open}
}

// Serves reports whether the client's location is one of this cloud's buckets.
func (c Cloud) Serves(client *Client) bool { return c.scheme == client.Root.Scheme }

// Open sends no request.
func (c Cloud) Open(ctx context.Context, client *Client) (Backend, error) { return c.open(ctx, client) }

// instanceCredentialsVar is the opt-in for asking a metadata address for credentials.
const instanceCredentialsVar = "LEDGERSTORE_INSTANCE_CREDENTIALS"

// InstanceCredentialsAllowed reports whether the caller's option or the environment opts in.
func InstanceCredentialsAllowed(option bool) (bool, error) {
	value := os.Getenv(instanceCredentialsVar)
	if option || value == "" {
		return option, nil
	}
	allowed, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is %q: set it to 1 or 0", instanceCredentialsVar, value)
	}
	return allowed, nil
}

// Anonymously adds to a refusal that no credentials were sent, and which variables would supply them.
func Anonymously(err error, variables string) error {
	if status := Status(err); status != http.StatusUnauthorized && status != http.StatusForbidden {
		return err
	}
	return fmt.Errorf("%w (none were sent: set %s, or %s=1 to use this machine's)", err, variables, instanceCredentialsVar)
}

// CacheControl returns a file's Cache-Control, or nothing for the bucket's default. An archive's root state
// file is the one that changes, and a cached copy would hide each new checkpoint.
func CacheControl(name string) string {
	if name == archive.NewestStatePath {
		return "no-cache"
	}
	return ""
}

var errAbandoned = errors.New("the upload was abandoned")

// Upload pipes what write writes into send. If write fails, so does send's
// read, and the server never sees a complete request.
func Upload(write func(io.Writer) error, send func(io.Reader) error) error {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(r)
		r.CloseWithError(errAbandoned)
		sent <- err
	}()
	defer w.CloseWithError(errAbandoned) // for a write that panics

	pipe := bufio.NewWriterSize(w, WriteBufferSize)
	writeErr := write(pipe)
	if writeErr == nil {
		writeErr = pipe.Flush()
	}
	if writeErr == nil {
		_ = w.Close()
		return <-sent
	}
	// Not writeErr itself, which might be io.EOF and so complete the upload.
	w.CloseWithError(errAbandoned)
	// A bufio.Writer repeats its first error, which tells a failure of the upload from one of the data's producer.
	_, pipeErr := pipe.Write(nil)
	if sendErr := <-sent; pipeErr != nil && sendErr != nil {
		return sendErr
	}
	return writeErr
}

// maxListPages ends a listing that never would.
const maxListPages = 1000

// ListPages returns the first names under prefix, without the marker that some tools store for the directory itself.
// A server may end a page anywhere, even before its first key, and then gives the token of the next.
func ListPages(prefix string, limit int, page func(token string) (keys []string, next string, err error)) (names []string, _ error) {
	token := ""
	for range maxListPages {
		keys, next, err := page(token)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if name := strings.TrimPrefix(key, prefix); name != "" {
				names = append(names, name)
			}
		}
		if next == "" || len(names) >= limit {
			return FirstSorted(names, limit), nil
		}
		if next == token {
			break
		}
		token = next
	}
	return nil, errors.New("the listing's pages do not end")
}
