package socket

import (
	"fmt"
	"net/http"
	"runtime/debug"
)

// versionHeader is in every request and answer. It must never change, since it is how two versions find that they differ.
const versionHeader = "Ledgerstore-Version"

// Version is the version of ledgerstore in this program. The command sets its own at its start. It is empty in a
// program that is built with a local copy of the module, and then matches any other.
var Version = moduleVersion()

func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/ledgerstore/ledgerstore" && module.Replace == nil && module.Sum != "" {
				return module.Version
			}
		}
	}
	return ""
}

func differs(other string) bool { return other != Version && other != "" && Version != "" }

// A VersionError means that the holder is another build, whose routes may differ.
type VersionError struct{ Holder, Caller string }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the process that holds the store is ledgerstore %s, and this is %s", e.Holder, e.Caller)
}

// SameVersion passes on only the requests that come from this version, or that name none.
func SameVersion(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(versionHeader, Version)
		if caller := r.Header.Get(versionHeader); differs(caller) {
			http.Error(w, (&VersionError{Holder: Version, Caller: caller}).Error(), http.StatusConflict)
			return
		}
		next.ServeHTTP(w, r)
	})
}
