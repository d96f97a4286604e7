//go:build bench

package bench_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// buildCommit builds the agent of an earlier commit, as a baseline. A shallow clone lacks that commit.
func buildCommit(b *testing.B, commit string) (binary string) {
	dir := b.TempDir()
	archive := filepath.Join(dir, "source.tar")
	for _, args := range [][]string{
		{"git", "-C", fixture.Path(), "archive", "--output", archive, commit},
		{"tar", "-C", dir, "-xf", archive},
		{"make", "-C", dir, "bin/linux-amd64/numascout", "TRIMPATH="},
	} {
		_, err := fixture.Output(exec.Command(args[0], args[1:]...))
		fixture.Must(b, err)
	}
	return filepath.Join(dir, "bin", "linux-amd64", "numascout")
}

func startBinary(n *rig.Node, binary string, args ...string) *rig.Process {
	return n.StartProcess(slices.Replace(n.AgentArgs(args...), 0, 1, binary)...)
}
