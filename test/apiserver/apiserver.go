// Package apiserver starts a real kube-apiserver and etcd for tests.
package apiserver

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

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

// Start starts a server that stops with the test. KUBEBUILDER_ASSETS names the binaries' folder.
func Start(tb testing.TB) *Server {
	tb.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		tb.Fatal("KUBEBUILDER_ASSETS is unset: run `make test`, which fetches kube-apiserver and etcd")
	}
	env := &envtest.Environment{ControlPlaneStartTimeout: startTimeout, ControlPlaneStopTimeout: startTimeout}
	// The server would otherwise wait a minute for open watches before it stops.
	env.ControlPlane.GetAPIServer().Configure().Set("shutdown-watch-termination-grace-period", "1s").Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	fixture.Must(tb, err)
	tb.Cleanup(func() {
		if err := env.Stop(); err != nil {
			tb.Logf("stopping the API server: %v", err)
		}
	})
	config.QPS = -1
	server := &Server{Config: config, Kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig"), Env: env}
	fixture.Write(tb, server.Kubeconfig, env.KubeConfig)
	return server
}

// InstallCRD creates or replaces the CRD in the file, and waits until it is served.
func (s *Server) InstallCRD(tb testing.TB, path string) {
	tb.Helper()
	_, err := envtest.InstallCRDs(s.Config, envtest.CRDInstallOptions{Paths: []string{path}, ErrorIfPathMissing: true, MaxTime: startTimeout})
	fixture.Must(tb, err)
}
