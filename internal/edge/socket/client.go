package socket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
)

// URL is the base of the requests that a [Client] sends.
const URL = "http://holder"

// ErrCutOff means that the holder stopped, or was killed, in the middle of a command.
var ErrCutOff = errors.New("the process that holds the store stopped before the command was done")

// Client returns a client that sends every request to a store's holder, and waits as long as that takes.
// A request fails with a [VersionError], or with [ErrCutOff] if the holder has gone, as does reading an answer.
func Client(storeDir string) *http.Client {
	return &http.Client{Transport: transport{&http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return dial(storeDir) },
		DisableCompression: true,
	}}}
}

// Reach is [Client] for a holder that answers now and is of this version. It fails with [ErrNoHolder] if there is none.
func Reach(ctx context.Context, storeDir string) (*http.Client, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, URL+"/healthz", nil)
	if err != nil {
		return nil, err
	}
	client := Client(storeDir)
	response, err := client.Transport.RoundTrip(request)
	if errors.Is(err, ErrCutOff) {
		return nil, ErrNoHolder
	} else if err != nil {
		return nil, err
	}
	return client, response.Body.Close()
}

type transport struct{ *http.Transport }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set(versionHeader, Version)
	response, err := t.Transport.RoundTrip(request)
	if errors.Is(err, errUnreachable) {
		return nil, err
	} else if err != nil {
		return nil, lost(request.Context())
	}
	if holder := response.Header.Get(versionHeader); differs(holder) {
		_ = response.Body.Close()
		return nil, &VersionError{Holder: holder, Caller: Version}
	}
	response.Body = body{response.Body, request}
	return response, nil
}

// lost says why a connection has broken.
func lost(ctx context.Context) error {
	return cmp.Or(ctx.Err(), ErrCutOff)
}

type body struct {
	io.ReadCloser
	request *http.Request
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = lost(b.request.Context())
	}
	return n, err
}
