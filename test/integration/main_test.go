// Package integration_test runs the real binary against a real API server and a fake kubelet. Each
// test has a node of its own. Tests wait on results; the benchmarks show how long those take.
package integration_test

import (
	"flag"
	"os"
	"testing"

	"github.com/numascout/numascout/test/rig"
)

var cluster *rig.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores. -parallel still wins.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	os.Exit(rig.Main(m, &cluster))
}

// newNode returns a node with a kubelet and no agent, and lets the test run beside others.
func newNode(t *testing.T) *rig.Node {
	t.Helper()
	t.Parallel()
	return cluster.NewNode(t)
}

// busyNode returns a node whose objects are exact, with the pods a and b on CPUs 4-5 and 8-10.
func busyNode(t *testing.T, flags ...string) (*rig.Node, *rig.Process) {
	t.Helper()
	n := newNode(t)
	n.Run("a", rig.App(1, 4, 5))
	n.Run("b", rig.App(2, 8, 9, 10))
	agent := n.StartAgent(flags...)
	n.AwaitExact()
	return n, agent
}
