package chaintest

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

// PebbleLog is the logger for a Pebble that a test opens itself. Its lines show only if the test fails or is verbose.
func PebbleLog(t testing.TB) pebble.Logger { return pebbleLog{t} }

type pebbleLog struct{ testing.TB }

func (l pebbleLog) Infof(format string, args ...any) { l.Logf(format, args...) }
