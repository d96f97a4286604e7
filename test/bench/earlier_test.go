//go:build bench

package bench_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// buildCommit builds the agent of an earlier commit, as a baseline.
func buildCommit(b *testing.B, commit string) (binary string) {
	const target = "bin/linux-amd64/numascout"
	return filepath.Join(fixture.MakeCommit(b, commit, target), target)
}

// previousRelease returns the agent of fixture.PreviousRelease. NUMASCOUT_PREVIOUS_BINARY may name one that is ready.
func previousRelease(b *testing.B) (binary string) {
	if ready := os.Getenv("NUMASCOUT_PREVIOUS_BINARY"); ready != "" {
		return ready
	}
	return buildCommit(b, fixture.PreviousRelease)
}

func startBinary(n *rig.Node, binary string, args ...string) *rig.Process {
	return n.StartProcess(slices.Replace(n.AgentArgs(args...), 0, 1, binary)...)
}
