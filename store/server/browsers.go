package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// publicMux serves routes by their patterns, and lets pages of any origin read the answers, as stellar-rpc does. All that
// they hold is public. The forwarder decides for itself whose calls it passes on.
func publicMux(routes map[string]http.Handler) http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range routes {
		mux.Handle(pattern, route)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "*")
		if r.Method != http.MethodOptions {
			mux.ServeHTTP(w, r)
		}
	})
}

// parseOrigin spells an origin as a browser does in its Origin header.
func parseOrigin(text string) (string, error) {
	origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/")
	if origin == "*" {
		return origin, nil
	}
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.ContainsAny(origin, "*,") {
		return "", fault.New(ErrOptions, "%q is not an origin; give one scheme and host with no path, such as https://app.example.org, or *", text)
	}
	switch u.Scheme {
	case "http":
		origin = strings.TrimSuffix(origin, ":80")
	case "https":
		origin = strings.TrimSuffix(origin, ":443")
	}
	return origin, nil
}
