package client

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ParseAddress turns PORT, :PORT or HOST:PORT into HOST:PORT. Without a host it means loopback, so that nothing is
// exposed by accident.
func ParseAddress(text string) (string, error) {
	address := strings.TrimSpace(text)
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not an address; give a port such as 8000, or a host and port such as 0.0.0.0:8000", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
