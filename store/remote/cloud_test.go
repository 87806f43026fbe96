package remote_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/oauth2"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/gcs"
	"github.com/ledgerstore/ledgerstore/store/remote/s3"
)

// signedBy serves the content to requests whose Authorization header holds text, and refuses others.
func signedBy(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), text) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		whole(w, r)
	}
}

func TestS3InstanceCredentialsAreOptIn(t *testing.T) {
	for _, variable := range []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		t.Run(variable, func(t *testing.T) {
			metadata := play(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
				if strings.HasSuffix(r.URL.Path, "/token") || strings.HasSuffix(r.URL.Path, "/security-credentials/") {
					fmt.Fprint(w, "word")
					return
				}
				fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "instance", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`)
			})
			standIn := serve(t, metadata)
			append(testenv.NoCloud(t), "AWS_EC2_METADATA_SERVICE_ENDPOINT="+standIn, variable+"="+standIn, "AWS_EC2_METADATA_DISABLED=",
				"AWS_DEFAULTS_MODE=auto", "AWS_ENDPOINT_URL="+serve(t, signedBy("Credential=instance/"))).Set(t)

			_, err := open(t, "s3://bucket", quick).Open(t.Context(), "f")
			wantError(t, err, remote.ErrForbidden, "none were sent", "AWS_ACCESS_KEY_ID")
			metadata.wantRequests(t, 0)

			t.Setenv("LEDGERSTORE_INSTANCE_CREDENTIALS", "1")
			wantContent(t, open(t, "s3://bucket", quick), "f", content)
		})
	}
}

func TestS3CredentialsFile(t *testing.T) {
	append(testenv.NoCloud(t), "AWS_PROFILE=mine", "AWS_ENDPOINT_URL="+serve(t, signedBy("Credential=filed/"))).Set(t)
	profile := "[mine]\naws_access_key_id = filed\naws_secret_access_key = s\n"
	if err := os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profile), 0o600); err != nil {
		t.Fatal(err)
	}
	wantContent(t, open(t, "s3://bucket", quick), "f", content)
}

func TestS3LearnsTheRegion(t *testing.T) {
	s := play(status(http.StatusMovedPermanently, "X-Amz-Bucket-Region", "us-east-2"), signedBy("/us-east-2/"))
	tree := open(t, locate(t, "s3", s), quick)
	wantContent(t, tree, "f", content)
	wantContent(t, tree, "g", content)
	s.wantRequests(t, 3)
}

func TestS3PublicBucketWithStaleCredentials(t *testing.T) {
	for code, refusal := range map[string]int{"ExpiredToken": 400, "InvalidAccessKeyId": 403} {
		s := play(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Authorization") != "":
				w.WriteHeader(refusal)
				fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
			case strings.HasSuffix(r.URL.Path, "/private"):
				w.WriteHeader(http.StatusForbidden)
			case strings.HasSuffix(r.URL.Path, "/absent"):
				w.WriteHeader(http.StatusNotFound)
			default:
				whole(w, r)
			}
		})
		tree := open(t, locate(t, "s3", s), quick)
		_, err := tree.Open(t.Context(), "private")
		wantError(t, err, remote.ErrForbidden, code)
		_, err = tree.Open(t.Context(), "absent")
		wantError(t, err, fs.ErrNotExist)
		wantContent(t, tree, "f", content)
		s.wantRequests(t, 5) // the last read knows better than to sign
		wantError(t, tree.Put(t.Context(), "f", writing(nil, nil)), nil, code)
	}
}

func TestRootStateFileIsNotCached(t *testing.T) {
	for _, kind := range []string{"s3", "gs"} {
		for name, want := range map[string]bool{archive.NewestStatePath: true, archive.StatePath(63): false} {
			s := play(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if got := r.Header.Get("Cache-Control") == "no-cache" || strings.Contains(string(body), `"cacheControl":"no-cache"`); got != want {
					t.Errorf("%s in %s: no-cache is %v", name, kind, got)
				}
			})
			if err := open(t, locate(t, kind, s), quick).Put(t.Context(), name, writing([]byte("{}"), nil)); err != nil {
				t.Error(err)
			}
			s.wantRequests(t, 1)
		}
	}
}

func TestS3MultipartUploadHasNoChecksums(t *testing.T) {
	s := play(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if text := strings.ToLower(fmt.Sprint(r.Header)); strings.Contains(text, "checksum") {
			t.Errorf("%s %s has the header %s", r.Method, r.URL, text)
		}
		fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
	})
	if err := open(t, locate(t, "s3", s), quick).Put(t.Context(), "f", writing(make([]byte, 17<<20), nil)); err != nil {
		t.Fatal(err)
	}
	s.wantRequests(t, 4) // the start, two parts and the end
}

func TestS3FailedMultipartUploadIsAbortedInSilence(t *testing.T) {
	var printed strings.Builder
	log.SetOutput(&printed)
	defer log.SetOutput(os.Stderr)
	for _, failing := range []string{http.MethodPut, http.MethodPost} { // a part, and the request that joins the parts
		var aborted atomic.Bool
		s := play(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Method == http.MethodDelete {
				aborted.Store(true)
			} else if r.Method == failing && r.URL.Query().Has("uploadId") {
				w.WriteHeader(http.StatusForbidden)
			}
			fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
		})
		wantError(t, open(t, locate(t, "s3", s), quick).Put(t.Context(), "f", writing(make([]byte, 13<<20), nil)), remote.ErrForbidden)
		if !aborted.Load() || printed.Len() > 0 {
			t.Errorf("after a failed %s: aborted is %v, and the log has %q", failing, aborted.Load(), &printed)
		}
	}
}

func TestOptionsOutrankTheEnvironment(t *testing.T) {
	unused := play(status(http.StatusTeapot))
	locate(t, "s3", unused)
	o := quick
	o.Clouds = []remote.Cloud{
		s3.Cloud(s3.Options{
			Endpoint: serve(t, signedBy("/eu-west-3/")), Region: "eu-west-3", Credentials: credentials.NewStaticCredentialsProvider("given", "s", ""),
		}),
		gcs.Cloud(gcs.Options{Endpoint: serve(t, signedBy("Bearer given")), Tokens: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "given"})}),
	}
	wantContent(t, open(t, "s3://bucket", o), "f", content)
	wantContent(t, open(t, "gs://bucket", o), "f", content)

	o.Clouds = []remote.Cloud{s3.Cloud(s3.Options{Endpoint: serve(t, signedBy("Credential=given/")), Credentials: credentials.NewStaticCredentialsProvider("given", "s", "")})}
	wantContent(t, open(t, "s3://bucket", o), "f", content)
	unused.wantRequests(t, 0)
}

func TestGCSPublicBucketWithAStaleToken(t *testing.T) {
	s := play(status(http.StatusUnauthorized), func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			whole(w, r)
		}
	})
	o := quick
	o.Clouds = []remote.Cloud{gcs.Cloud(gcs.Options{Endpoint: serve(t, s), Tokens: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "stale"})})}
	wantContent(t, open(t, "gs://bucket", o), "f", content)
}

func TestBucketNeedsItsCloud(t *testing.T) {
	for _, location := range []string{"s3://bucket", "gs://bucket"} {
		_, err := remote.Open(t.Context(), location, remote.Options{})
		wantError(t, err, errors.ErrUnsupported, "Options.Clouds")
	}
}

// The pages are empty, then hold only the directory's marker, and then one name each.
func TestListingFollowsItsPages(t *testing.T) {
	for _, kind := range []string{"s3", "gs"} {
		s := play(func(w http.ResponseWriter, r *http.Request) {
			query := r.URL.Query()
			page, _ := strconv.Atoi(query.Get("pageToken") + query.Get("continuation-token"))
			key, next := query.Get("prefix")+[]string{"", "", "a", "b", "c"}[page], []string{"1", "2", "3", "4", ""}[page]
			if strings.Contains(key, "endless") {
				next = "1"
			}
			items, contents := fmt.Sprintf(`{"name":%q}`, key), "<Contents><Key>"+key+"</Key></Contents>"
			if page == 0 {
				items, contents = "", ""
			}
			if kind == "gs" {
				fmt.Fprintf(w, `{"items":[%s],"nextPageToken":%q}`, items, next)
			} else {
				fmt.Fprintf(w, "<ListBucketResult>%s<NextContinuationToken>%s</NextContinuationToken></ListBucketResult>", contents, next)
			}
		})
		tree := open(t, locate(t, kind, s), quick)
		for limit, want := range map[int]string{2: "a b", 9: "a b c"} {
			if names, err := tree.List(t.Context(), "dir", limit); err != nil || strings.Join(names, " ") != want {
				t.Errorf("%s, up to %d: %q, %v", kind, limit, names, err)
			}
		}
		s.wantRequests(t, 4+5)
		_, err := tree.List(t.Context(), "endless", 1)
		wantError(t, err, nil, "do not end")
	}
}

func TestNoErrorShowsAURLsPath(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
		for _, answer := range []http.HandlerFunc{hangUp, status(401), status(302, "Location", "/secret/%zz"), status(302, "Location", "/secret")} {
			tree := open(t, locate(t, kind, answer)+"/secret", quick)
			_, readErr := tree.Open(t.Context(), "file")
			_, listErr := tree.List(t.Context(), "dir", 1)
			if wantError(t, readErr, nil, "read file at "+kind); strings.Contains(fmt.Sprint(tree, readErr, listErr), "secret") {
				t.Error(tree, readErr, listErr)
			}
		}
	})
}
