package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// instanceCredentialsVar is the opt-in for asking a metadata address for credentials.
const instanceCredentialsVar = "LEDGERSTORE_INSTANCE_CREDENTIALS"

func instanceCredentialsAllowed() (bool, error) {
	value := os.Getenv(instanceCredentialsVar)
	if value == "" {
		return false, nil
	}
	allowed, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is %q: set it to 1 or 0", instanceCredentialsVar, value)
	}
	return allowed, nil
}

// anonymously adds to a refusal that no credentials were sent, and which variables would supply them.
func anonymously(err error, variables string) error {
	status, ok := errors.AsType[statusError](err)
	if !ok || status.status != http.StatusUnauthorized && status.status != http.StatusForbidden {
		return err
	}
	return fmt.Errorf("%w (none were sent: set %s, or %s=1 to use this machine's)", err, variables, instanceCredentialsVar)
}

// cacheControl returns a file's Cache-Control, or nothing for the bucket's default. An archive's root state
// file is the one that changes, and a cached copy would hide each new checkpoint.
func cacheControl(name string) string {
	if name == archive.NewestStatePath {
		return "no-cache"
	}
	return ""
}

var errAbandoned = errors.New("the upload was abandoned")

// upload pipes what write writes into send. If write fails, so does send's
// read, and the server never sees a complete request.
func upload(write func(io.Writer) error, send func(io.Reader) error) error {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(r)
		r.CloseWithError(errAbandoned)
		sent <- err
	}()
	defer w.CloseWithError(errAbandoned) // for a write that panics

	pipe := &watchedWriter{w: w}
	writeErr := writeBuffered(pipe, write)
	if writeErr == nil {
		_ = w.Close()
		return <-sent
	}
	// Not writeErr itself, which might be io.EOF and so complete the upload.
	w.CloseWithError(errAbandoned)
	if sendErr := <-sent; pipe.failed && sendErr != nil {
		return sendErr
	}
	return writeErr
}

// watchedWriter tells a failure of the upload from one of the data's producer.
type watchedWriter struct {
	w      io.Writer
	failed bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.w.Write(p)
	w.failed = w.failed || err != nil
	return n, err
}

// namesUnder turns a directory's keys into names, without the marker that some tools store for the directory itself.
func namesUnder(prefix string, keys []string) (names []string) {
	for _, key := range keys {
		if name := strings.TrimPrefix(key, prefix); name != "" {
			names = append(names, name)
		}
	}
	return names
}
