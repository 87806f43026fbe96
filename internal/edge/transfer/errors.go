package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"time"
)

var (
	// ErrUnavailable means that every attempt failed in a way that may pass.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrServer is HTTP 429 or 5xx: unlike one that is down, the server has answered.
	ErrServer = errors.New("the server failed the request")
	// ErrForbidden is HTTP 403, which a bucket that cannot be listed also answers for an absent file.
	ErrForbidden = errors.New("access is denied")
	// ErrTooLarge means that an answer was longer than its reader allows.
	ErrTooLarge = errors.New("too large")
)

// transientError marks a failure that is worth another attempt.
type transientError struct {
	error
	retryAfter time.Duration
}

func (e transientError) Unwrap() error { return e.error }

// RetryAfter returns the pause that the server asked for, or zero.
func (e transientError) RetryAfter() time.Duration { return e.retryAfter }

func isTransient(err error) bool { return errors.As(err, new(transientError)) }

// Transient marks err as worth another attempt.
func Transient(err error) error { return transientError{error: err} }

// statusError is an HTTP answer other than success.
type statusError struct {
	status int
	reason string // the server's own word for it, if any
}

func (e statusError) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.status, http.StatusText(e.status))
	if e.reason != "" {
		text += fmt.Sprintf(" (%.200q)", e.reason)
	}
	switch e.status {
	case http.StatusUnauthorized:
		text += ": check the credentials"
	case http.StatusForbidden:
		text += ": either the credentials do not allow this, or the file is absent and the bucket may not be listed; check the location, then the credentials"
	}
	return text
}

func (e statusError) Is(target error) bool {
	switch e.status {
	case http.StatusNotFound, http.StatusGone:
		return target == fs.ErrNotExist
	case http.StatusForbidden:
		return target == ErrForbidden
	}
	return target == ErrServer && (e.status == http.StatusTooManyRequests || e.status >= 500)
}

// Refusal turns an unsuccessful response into an error.
func Refusal(resp *http.Response, reason string) error {
	err := statusError{resp.StatusCode, reason}
	switch s := resp.StatusCode; {
	case s == http.StatusNotImplemented:
		return err // how some file servers decline a POST
	case s == http.StatusRequestTimeout, s == http.StatusTooManyRequests, s >= 500:
		return TransientRefusal(resp, reason)
	}
	return err
}

// TransientRefusal is Refusal for an answer that is worth another attempt whatever its status.
func TransientRefusal(resp *http.Response, reason string) error {
	return transientError{statusError{resp.StatusCode, reason}, retryAfter(resp.Header.Get("Retry-After"))}
}

// Status returns the HTTP status of the answer that err is, or zero if it is none.
func Status(err error) int {
	answer, _ := errors.AsType[statusError](err)
	return answer.status
}

// retryAfter reads a Retry-After header: seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}
