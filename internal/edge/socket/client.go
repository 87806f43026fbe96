package socket

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// URL is the base of the requests that a [Client] sends.
const URL = "http://holder"

// ErrCutOff means that the holder stopped, or was killed, in the middle of a command.
var ErrCutOff = errors.New("the process that holds the store stopped before the command was done")

// Client returns a client that sends every request to a store's holder, and waits as long as that takes.
// A request fails with a [VersionError], or with [ErrCutOff] if the holder has gone.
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

// Post sends an argument as JSON to a [Route], and returns the stream that answers it.
func Post[In any](ctx context.Context, holder *http.Client, path string, argument In) (*FrameReader, error) {
	body, err := json.Marshal(argument)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := holder.Transport.RoundTrip(request) //nolint:bodyclose // the frames' Close does
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the process that holds the store answered %s with HTTP %d", path, response.StatusCode), response.Body.Close())
	}
	return NewFrameReader(response.Body), nil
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
	return response, nil
}

// lost says why a connection has broken.
func lost(ctx context.Context) error {
	return cmp.Or(ctx.Err(), ErrCutOff)
}
