package gcs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// The emulator is sent no credentials, so this looks at the requests that would go to Google, without sending them.
func TestGoogleCredentials(t *testing.T) {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := "instance"
		if r.FormValue("refresh_token") != "" {
			token = "filed"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token)
	}))
	defer standIn.Close()
	dir := t.TempDir()
	file := filepath.Join(dir, "user.json")
	user := fmt.Sprintf(`{"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": %q}`, standIn.URL)
	if err := os.WriteFile(file, []byte(user), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", dir)
	t.Setenv("APPDATA", dir)
	t.Setenv("GCE_METADATA_HOST", standIn.Listener.Addr().String())

	for _, c := range []struct{ file, optIn, want string }{
		{"", "", ""},
		{"", "0", ""},
		{"", "1", "Bearer instance"},
		{file, "1", "Bearer filed"},
	} {
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", c.file)
		t.Setenv("LEDGERSTORE_INSTANCE_CREDENTIALS", c.optIn)
		tokens, err := googleTokens(t.Context(), standIn.Client(), false)
		if err != nil {
			t.Fatal(err)
		}
		header := http.Header{}
		if err := (&bucket{tokens: tokens}).authorize(t.Context(), header); err != nil || header.Get("Authorization") != c.want {
			t.Errorf("%+v: got %q, %v", c, header.Get("Authorization"), err)
		}
	}
}
