// Package apiserver starts a real kube-apiserver and etcd for tests.
package apiserver

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/numascout/numascout/test/fixture"
)

const startTimeout = 3 * time.Minute

// Server is a running API server. It has no controllers, so nothing is scheduled or collected.
type Server struct {
	// Config and the file Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	Env        *envtest.Environment
}

// Start starts a server that stops with the test.
func Start(tb testing.TB) *Server {
	tb.Helper()
	server, err := Run(tb.TempDir())
	fixture.Must(tb, err)
	tb.Cleanup(func() {
		if err := server.Env.Stop(); err != nil {
			tb.Logf("stopping the API server: %v", err)
		}
	})
	return server
}

// Run starts a server and puts its kubeconfig in dir. KUBEBUILDER_ASSETS names the binaries' directory.
func Run(dir string) (*Server, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is unset: run `make test`, which fetches kube-apiserver and etcd")
	}
	log.SetLogger(logr.Discard()) // envtest complains of having none
	env := &envtest.Environment{ControlPlaneStartTimeout: startTimeout, ControlPlaneStopTimeout: startTimeout}
	// The server would otherwise wait a minute for open watches before it stops.
	env.ControlPlane.GetAPIServer().Configure().Set("shutdown-watch-termination-grace-period", "1s").Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	server := &Server{Config: config, Kubeconfig: filepath.Join(dir, "kubeconfig"), Env: env}
	return server, os.WriteFile(server.Kubeconfig, env.KubeConfig, 0o600)
}

// InstallCRD creates or replaces the CRD in the file, and waits until it is served.
func (s *Server) InstallCRD(tb testing.TB, path string) {
	tb.Helper()
	_, err := envtest.InstallCRDs(
		s.Config,
		envtest.CRDInstallOptions{Paths: []string{path}, ErrorIfPathMissing: true, MaxTime: startTimeout},
	)
	fixture.Must(tb, err)
}
