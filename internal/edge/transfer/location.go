package transfer

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// Self is the name of the location itself.
const Self = "."

var urlPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// A mistyped URL would be taken for a path, which messages show whole. It has a stray quote or a missing slash, or it
// starts with a host's name.
var mistypedURL = regexp.MustCompile(`(?i)://|^https?:|^[^/]*(\w\.(com|org|net|io|[\w-]+\.[a-z]{2,})|:\d+)[/?]`)

// IsURL reports whether a location starts with a scheme, and so is not a path.
func IsURL(location string) bool { return urlPrefix.MatchString(strings.TrimSpace(location)) }

// ParseLocation returns a URL, which for a local tree has a path and nothing else.
func ParseLocation(location string) (*url.URL, error) {
	if location == "" {
		return nil, errors.New("the location is empty: give a path or a URL")
	}
	prefix := urlPrefix.FindString(strings.TrimSpace(location))
	if prefix == "" {
		first, _, _ := strings.Cut(location, "/")
		if _, err := os.Stat(first); err != nil && mistypedURL.MatchString(location) {
			return nil, errors.New("the location looks like a mistyped URL: start a URL with its scheme, such as https, or a path with ./")
		}
		return &url.URL{Path: location}, nil
	}
	u, err := url.Parse(strings.TrimSpace(location))
	switch {
	case err != nil:
		// The parser's message would quote the URL, password and all.
		return nil, fmt.Errorf("the %s URL is malformed: check its port, and percent-encode special characters", prefix)
	case u.Scheme == "file" && (u.Path == "" || u.Host != "" && u.Host != "localhost"):
		return nil, errors.New("a file URL takes an absolute path, as in file:///data/archive")
	case u.Scheme == "file":
		return &url.URL{Path: filepath.FromSlash(u.Path)}, nil
	case u.Host == "":
		return nil, fmt.Errorf("the %s URL names no host or bucket", prefix)
	case u.User != nil && (u.Scheme == "s3" || u.Scheme == "gs"):
		return nil, fmt.Errorf("%s: a bucket's credentials come from the environment or the options, not from its URL", describe(u, Self))
	}
	return u, nil
}

// Join returns the URL of a file under root. The query stays, since it may carry a token.
func Join(root *url.URL, name string) *url.URL {
	u := *root
	if name != Self {
		u.Path = strings.TrimSuffix(root.Path, "/") + "/" + name
		u.RawPath = strings.TrimSuffix(root.EscapedPath(), "/") + "/" + (&url.URL{Path: name}).EscapedPath()
	}
	return &u
}

// describe names a file for people.
func describe(root *url.URL, name string) string {
	if root.Scheme == "" {
		return filepath.Join(root.Path, filepath.FromSlash(name))
	}
	if name == Self {
		return secret.Origin(root)
	}
	return name + " at " + secret.Origin(root)
}

// ObjectKey returns a file's key in the bucket that root names.
func ObjectKey(root *url.URL, name string) string {
	return strings.TrimPrefix(path.Join("/", root.Path, name), "/")
}

// ObjectPrefix returns what the keys in a directory start with.
func ObjectPrefix(root *url.URL, dir string) string {
	return strings.TrimPrefix(ObjectKey(root, dir)+"/", "/")
}
