// Package rig runs the real binary between a fake kubelet and a real API server, for the
// integration tests and the benchmarks.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
)

// Cluster is an API server, and the binary to run against it.
type Cluster struct {
	*apiserver.Server
	Binary  string
	Core    kubernetes.Interface
	Dynamic dynamic.Interface
}

// CRD returns the path of our CRD of that name: cnr or nrt.
func CRD(name string) string { return fixture.Path("deploy", "chart", "files", name+".yaml") }

// Main runs a package's tests on one server with both CRDs, to which it points shared. It returns
// the exit code. It builds the agent, unless NUMASCOUT_BINARY names one that is ready.
func Main(m *testing.M, shared **Cluster) int {
	dir, err := os.MkdirTemp("", "numascout-rig")
	if err == nil {
		defer os.RemoveAll(dir)
		*shared, err = startShared(dir)
	}
	if *shared != nil {
		defer func() { _ = (*shared).Env.Stop() }()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

func startShared(dir string) (*Cluster, error) {
	binary := os.Getenv("NUMASCOUT_BINARY")
	if binary == "" {
		binary = filepath.Join(dir, "numascout")
		if err := fixture.Build("cmd/numascout", binary); err != nil {
			return nil, err
		}
	}
	server, err := apiserver.Run(dir)
	if err != nil {
		return nil, err
	}
	_, err = envtest.InstallCRDs(
		server.Config,
		envtest.CRDInstallOptions{Paths: []string{CRD("cnr"), CRD("nrt")}, MaxTime: 3 * time.Minute},
	)
	return newCluster(server, binary), err
}

// StartOwn starts a server without CRDs, for one test that changes them.
func (c *Cluster) StartOwn(tb testing.TB) *Cluster {
	tb.Helper()
	return newCluster(apiserver.Start(tb), c.Binary)
}

func newCluster(server *apiserver.Server, binary string) *Cluster {
	return &Cluster{
		server,
		binary,
		kubernetes.NewForConfigOrDie(server.Config),
		dynamic.NewForConfigOrDie(server.Config),
	}
}
