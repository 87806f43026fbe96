package secret

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	hidden = "[hidden]"
	// A shorter text, such as the "v1" of a path, is no key.
	shortestKey = 4
)

// Origin names a URL for people by its scheme and host. Providers put keys in all of its other parts.
func Origin(u *url.URL) string {
	origin := u.Scheme + "://" + u.Host
	if u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
		origin += "/" + hidden
	}
	return origin
}

// A URL in a sentence ends at a space, or before a quote or a punctuation mark that precedes one.
var urlInText = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*://\S*?)(["':;,.)]*(?:\s|$))`)

// HideURLs cuts each URL in a message to its [Origin]. A file URL is only a path on this machine, and stays.
func HideURLs(text string) string {
	return urlInText.ReplaceAllStringFunc(text, func(match string) string {
		parts := urlInText.FindStringSubmatch(match)
		scheme, _, _ := strings.Cut(match, "://")
		switch u, err := url.Parse(parts[1]); {
		case err != nil:
			return scheme + "://" + hidden + parts[2]
		case u.Scheme == "file":
			return match
		default:
			return Origin(u) + parts[2]
		}
	})
}

// Keys are the parts of a server's URL and header that may be a key, longest first. Some servers quote the key that they refuse.
type Keys []string

// KeysOf returns the keys that a request to target may carry.
func KeysOf(target *url.URL, header http.Header) Keys {
	parts := slices.Concat(strings.Split(target.Path, "/"), strings.Split(target.EscapedPath(), "/"))
	for parameter := range strings.SplitSeq(target.RawQuery, "&") {
		value := parameter[strings.Index(parameter, "=")+1:]
		plain, _ := url.QueryUnescape(value)
		parts = append(parts, value, plain, strings.ReplaceAll(plain, "/", `\/`)) // as some encoders of JSON write it
	}
	if user := target.User; user != nil {
		password, _ := user.Password()
		parts = append(parts, user.Username(), password, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for _, values := range header {
		for _, value := range values {
			parts = append(parts, value[strings.LastIndex(value, " ")+1:]) // without a scheme such as "Bearer"
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Keys(parts).AtLeast(shortestKey)
}

// AtLeast returns the keys that have so many bytes or more.
func (k Keys) AtLeast(length int) Keys {
	return slices.DeleteFunc(slices.Clone(k), func(key string) bool { return len(key) < length })
}

// Hide replaces each key in a server's words.
func (k Keys) Hide(text string) string {
	for _, key := range k {
		text = strings.ReplaceAll(text, key, hidden)
	}
	return text
}
