package transfer

import (
	"errors"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ParseHeader reads lines of the form "Name: value", and skips blank ones. Its error quotes none of the text.
func ParseHeader(text string) (http.Header, error) {
	header := http.Header{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("a header must be a name, a colon and a value, as in 'X-Api-Key: KEY'")
		}
		header.Add(name, value)
	}
	return header, nil
}
