// Package release_test runs the Makefile's targets for the chart as the release workflow does, against a registry
// of its own.
package release_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

func try(program string, args ...string) (string, error) {
	command := exec.Command(program, args...)
	command.Dir = filepath.Join("..", "..")
	out, err := command.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := try(program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

// startRegistry returns the address of a registry that wants a password, which it stores as `docker login` does.
func startRegistry(t *testing.T) string {
	credentials := base64.StdEncoding.EncodeToString([]byte("releaser:password"))
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Basic "+credentials {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	address := server.Listener.Addr().String()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, address, credentials)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	return address
}

func TestPushedChartInstallsTheImagesOfItsRelease(t *testing.T) {
	team := startRegistry(t) + "/team"
	run(t, "make", "push-chart", "IMAGE="+team+"/numascout", "VERSION=v1.2.3", "DIST="+t.TempDir(),
		"HELM_PUSH_FLAGS=--plain-http")

	helm := filepath.Join(strings.TrimSpace(run(t, "tools/get", "helm")), "helm")
	manifest := run(t, helm, "template", "oci://"+team+"/charts/numascout", "--version=1.2.3", "--plain-http",
		"--set=scheduler.enabled=true")
	for _, image := range []string{"/numascout:v1.2.3", "/numascout-scheduler:v1.2.3"} {
		if !strings.Contains(manifest, "image: "+team+image+"\n") {
			t.Errorf("the chart does not install %s", team+image)
		}
	}
	if strings.Contains(manifest, "localhost/numascout") {
		t.Error("the chart still names the image that is not published")
	}
}

func TestATagMustBeTheChartsVersion(t *testing.T) {
	run(t, "make", "check-version")
	out, err := try("make", "check-version", "VERSION=v0.0.1")
	if err == nil || !strings.Contains(out, "Chart.yaml is not at v0.0.1") {
		t.Errorf("another version gave %v:\n%s", err, out)
	}
}
