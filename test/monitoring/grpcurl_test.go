//go:build deploy

package monitoring_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func firstGroup(t *testing.T, pattern string, path ...string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindSubmatch(fixture.Read(t, fixture.Path(path...)))
	if match == nil {
		t.Fatalf("%s has nothing like %s", filepath.Join(path...), pattern)
	}
	return string(match[1])
}

func TestTheManualsGrpcurlCommandWorksAsTyped(t *testing.T) {
	t.Parallel()
	typed := firstGroup(t, "```sh\n([^`]*grpcurl [^`]*)```", "docs", "tasks", "troubleshoot.md")
	volume := firstGroup(t, `name: (\w+), mountPath: /run/numascout\b`, "deploy", "numascout.yaml")

	// On the node, the socket's path may be longer than the 107 bytes that connect(2) takes, as it is here. The
	// agent reaches the same directory by a short path.
	root := filepath.Join(t.TempDir(), "var", "snap", "microk8s", "common", "var", "lib", "kubelet")
	const podUID = "0b5c6ad2-6a0e-4f0b-9d53-7c1f3e8a2b41"
	onNode := filepath.Join(root, "pods", podUID, "volumes", "kubernetes.io~empty-dir", volume)
	fixture.Must(t, os.MkdirAll(onNode, 0o700))
	inPod := filepath.Join(fixture.SocketDir(t), "run")
	fixture.Must(t, os.Symlink(onNode, inPod))
	n := cluster.NewNode(t)
	n.StartAgent("--debug-socket", filepath.Join(inPod, filepath.Base(n.DebugSocket())))
	n.AwaitExact()

	path := filepath.Dir(fixture.Tool(t, "grpcurl")) + ":" + os.Getenv("PATH")
	fixture.Eventually(t, "the agent's writes", func() error {
		command := exec.Command("sh", "-ec", typed)
		command.Env = append(command.Environ(), "PATH="+path, "KUBELET_ROOT="+root)
		out, err := fixture.Output(command)
		fixture.Must(t, err)
		return rig.Contains(out, `"object": "CustomNodeResource"`)
	})
}
