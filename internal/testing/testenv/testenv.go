// Package testenv gives tests ledgers, data lakes and servers. Everything it starts
// listens on loopback only and stops when the test ends. Only tests import it.
package testenv

import (
	"path/filepath"
	"strings"
	"testing"
)

// Env is a list of NAME=value settings, in the form of exec.Cmd.Env. Later ones win.
type Env []string

// Set applies the settings to this process until the test ends.
func (e Env) Set(t testing.TB) {
	for _, setting := range e {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// NoCloud returns settings that hide the machine's own cloud credentials, endpoints and metadata service.
func NoCloud(t testing.TB) Env {
	home := t.TempDir()
	env := Env{
		"HOME=" + home,
		"APPDATA=" + home,
		"AWS_CONFIG_FILE=" + filepath.Join(home, "config"),
		"AWS_SHARED_CREDENTIALS_FILE=" + filepath.Join(home, "credentials"),
		"AWS_EC2_METADATA_DISABLED=true",
	}
	for name := range strings.FieldsSeq(`
		AWS_ACCESS_KEY_ID AWS_ACCESS_KEY AWS_SECRET_ACCESS_KEY AWS_SECRET_KEY AWS_SESSION_TOKEN
		AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CA_BUNDLE AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI
		AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_IGNORE_CONFIGURED_ENDPOINT_URLS
		GOOGLE_APPLICATION_CREDENTIALS STORAGE_EMULATOR_HOST LEDGERSTORE_INSTANCE_CREDENTIALS
		LEDGERSTORE_FROM_HEADER LEDGERSTORE_ARCHIVE_HEADER`) {
		env = append(env, name+"=")
	}
	return env
}

// Bucket is an empty bucket on a running server.
type Bucket struct {
	URL string // s3://name or gs://name
	Env Env    // reaches the bucket, with the right to write
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
