//go:build deploy

package deploy

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/fixture"
)

func in(dir, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = dir
	return command
}

// checkCommands runs both commands far from the checkout: one shows a capture, the other reads its output.
func checkCommands(t *testing.T, agent, plugin, version string) {
	elsewhere, capture := t.TempDir(), fixture.Step(t, "init/2-init-done")
	fixture.Write(t, filepath.Join(elsewhere, "node.json"), []byte(run(t, in(elsewhere, agent, "show", "--from", capture, "-o", "json"))))
	for command, want := range map[*exec.Cmd]string{
		in(elsewhere, agent, "version"):                                            version,
		in(elsewhere, plugin, "version"):                                           version,
		in(elsewhere, agent, "completion", "bash"):                                 "bash completion",
		in(elsewhere, agent, "show", "--from", capture):                            "left by an init",
		in(elsewhere, plugin, "describe", fixture.NodeName, "--from", "node.json"): "default/big-init",
	} {
		if out := run(t, command); !strings.Contains(out, want) {
			t.Errorf("%s does not print %q:\n%s", command, want, out)
		}
	}
}

func TestArchivesWorkOutsideTheCheckout(t *testing.T) {
	dist := t.TempDir()
	run(t, in(fixture.Path(), "make", "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS=linux-"+runtime.GOARCH, "TRIMPATH="))
	fixture.Expect(t, "archives with a right checksum", 2, strings.Count(run(t, in(dist, "sha256sum", "--check", "checksums.txt")), ": OK"))
	archive := func(command string) string {
		return filepath.Join(dist, fmt.Sprintf("%s_1.2.3_linux_%s.tar.gz", command, runtime.GOARCH))
	}
	agent, plugin := fixture.Unpack(t, archive("numascout")), fixture.Unpack(t, archive("kubectl-numa"))
	checkCommands(t, filepath.Join(agent, "numascout"), filepath.Join(plugin, "kubectl-numa"), "v1.2.3")
	run(t, helm(t, "template", filepath.Join(agent, "deploy", "chart")))

	krew := string(fixture.Read(t, filepath.Join(dist, "numa.yaml")))
	decode[map[string]any](t, []string{krew})
	for _, want := range []string{"version: v1.2.3", "/" + filepath.Base(archive("kubectl-numa")), fmt.Sprintf("%x", sha256.Sum256(fixture.Read(t, archive("kubectl-numa"))))} {
		if !strings.Contains(krew, want) || strings.Contains(krew, "@") {
			t.Errorf("the krew manifest lacks %q, or has a placeholder:\n%s", want, krew)
		}
	}
}

// This installs the last commit, so it shows that nothing uncommitted or ignored is needed.
func TestGoInstallFromAGitURL(t *testing.T) {
	const module = "github.com/numascout/numascout"
	bin, clone := t.TempDir(), t.TempDir()
	run(t, in(fixture.Path(), "git", "clone", "--quiet", "--bare", ".", clone))
	commit := strings.TrimSpace(run(t, in(clone, "git", "rev-parse", "HEAD")))
	install := in(bin, "go", "install", module+"/cmd/numascout@"+commit, module+"/cmd/kubectl-numa@"+commit)
	install.Env = append(os.Environ(), "GOBIN="+bin, "GOPRIVATE="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	run(t, install)

	agent := filepath.Join(bin, "numascout")
	built, err := buildinfo.ReadFile(agent)
	fixture.Must(t, err)
	checkCommands(t, agent, filepath.Join(bin, "kubectl-numa"), built.Main.Version)
}
