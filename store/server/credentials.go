package server

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/creachadair/jrpc2"
)

const (
	hidden = "[hidden]"
	// A shorter text, such as the "v1" of a path, is no key.
	shortestCredential = 4
	// In a result a shorter text, such as "testnet", is more likely to be data than a quoted key.
	shortestInResult = 16
)

// credentials are the parts of an upstream's URL and header that may be a key, longest first.
// Providers put keys in all of these places, and some quote the key that they refuse.
type credentials []string

func credentialsOf(target *url.URL, header http.Header) credentials {
	parts := slices.Concat(strings.Split(target.Path, "/"), strings.Split(target.EscapedPath(), "/"))
	for parameter := range strings.SplitSeq(target.RawQuery, "&") {
		value := parameter[strings.Index(parameter, "=")+1:]
		plain, _ := url.QueryUnescape(value)
		parts = append(parts, value, plain)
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
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestCredential })
	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return parts
}

func (c credentials) hide(text string) string {
	for _, credential := range c {
		text = strings.ReplaceAll(text, credential, hidden)
	}
	return text
}

// hideInError drops data that quotes a key, since editing it could break its JSON.
func (c credentials) hideInError(e *jrpc2.Error) *jrpc2.Error {
	safe := &jrpc2.Error{Code: e.Code, Message: c.hide(e.Message)}
	if data := strings.ReplaceAll(string(e.Data), `\/`, "/"); c.hide(data) == data {
		safe.Data = e.Data
	}
	return safe
}

func (c credentials) hideInResult(result []byte) []byte {
	for _, credential := range c {
		if len(credential) >= shortestInResult && bytes.Contains(result, []byte(credential)) {
			result = bytes.ReplaceAll(result, []byte(credential), []byte(hidden))
		}
	}
	return result
}
