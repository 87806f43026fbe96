package project

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ledgerstore/ledgerstore/"

var public = []string{"buckets", "futurebucket", "ops", "store", "store/remote", "store/remote/gcs", "store/remote/s3", "store/server", "store/service", "store/source", "store/storetest", "ttlstore", "txn"}

// layers is the table in docs/architecture.md, from the top. A package may import its own row and those below.
var layers = [][]string{
	{"cmd", "bench", "docs", "internal/testing"},
	{"store/service", "store/storetest"},
	{"store/server", "store/source", "store/remote"},
	{"internal/edge"},
	{"store"},
	{"internal/core"},
	{"ops"},
	{"ttlstore"},
	{"txn"},
	{"internal/engine"},
	{"futurebucket"},
	{"buckets"},
	{"internal/base"},
}

type goPackage struct {
	ImportPath, Export string
	Imports, Deps      []string
}

func goList(t *testing.T, args ...string) (packages []goPackage) {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-json=ImportPath,Export,Imports,Deps"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

func layerOf(importPath string) int {
	return slices.IndexFunc(layers, func(row []string) bool {
		return slices.ContainsFunc(row, func(dir string) bool { return strings.HasPrefix(importPath+"/", module+dir+"/") })
	})
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range goList(t, module+"...") {
		own := layerOf(p.ImportPath)
		if own < 0 {
			t.Errorf("%s is in no layer: add it here and to docs/architecture.md", p.ImportPath)
		}
		for _, imported := range p.Imports {
			if layer := layerOf(imported); layer >= 0 && layer < own {
				t.Errorf("%s imports %s, which is above it", p.ImportPath, imported)
			}
		}
	}
}

func TestPublicPackagesLinkNoCloudClient(t *testing.T) {
	heavy := []string{"github.com/aws/", "cloud.google.com/", "google.golang.org/api", "google.golang.org/grpc", "golang.org/x/oauth2", "/support/datastore", "/historyarchive", "github.com/spf13/"}
	// The clouds' own packages each link their own client, and not the other's.
	own := map[string][]string{"store/remote/s3": {"github.com/aws/"}, "store/remote/gcs": {"cloud.google.com/", "golang.org/x/oauth2"}}
	for _, name := range public {
		for _, dependency := range goList(t, module+name)[0].Deps {
			if slices.ContainsFunc(heavy, func(part string) bool { return strings.Contains(dependency, part) && !slices.Contains(own[name], part) }) {
				t.Errorf("%s links %s", name, dependency)
			}
		}
	}
}
