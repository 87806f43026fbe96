package server

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

// maxHeaderLines is far above what browsers and proxies send. Package http limits only a header's bytes, and keeps
// about ten times as many for one that is made of thousands of tiny lines.
const maxHeaderLines = 200

// A headerGuard is a listener whose connections stop reading a header that has too many lines.
// The server's ConnState must be trackHeader.
type headerGuard struct{ net.Listener }

func (g headerGuard) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: conn}, nil
}

type guardedConn struct {
	net.Conn
	pastHeader atomic.Bool
	lines      atomic.Int64
}

// Read refuses only the read after the limit, since the one that ends a header may bring many lines of the body.
func (c *guardedConn) Read(p []byte) (int, error) {
	if c.pastHeader.Load() {
		return c.Conn.Read(p)
	}
	if c.lines.Load() > maxHeaderLines {
		return 0, errors.New("the header has too many lines")
	}
	n, err := c.Conn.Read(p)
	c.lines.Add(int64(bytes.Count(p[:n], []byte("\n"))))
	return n, err
}

func trackHeader(conn net.Conn, state http.ConnState) {
	if c, ok := conn.(*guardedConn); ok {
		c.lines.Store(0)
		c.pastHeader.Store(state == http.StateActive)
	}
}
