//go:build e2e

// Package e2e tests the image and the chart on the lab's real kubelet. `make e2e` runs it.
package e2e

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/test/fixture"
)

const (
	nodeName = fixture.NodeName
	// patience is far above any expected wait: the guest is emulated, maybe on a busy machine.
	patience = 10 * time.Minute
)

// lab is one test's hold on the running lab. Its methods fail the test on an error.
type lab struct {
	*testing.T
	// history has every version of the node's objects since the test began.
	history *history
	// expectDrift allows error findings, which otherwise fail the test.
	expectDrift bool
}

// start returns a lab with no test pods, in which the chart is installed with these arguments to
// helm. A test may leave pods behind, but nothing else.
func start(t *testing.T, helmArgs ...string) *lab {
	l := &lab{T: t}
	t.Cleanup(l.deleteAllPods)
	t.Cleanup(l.logStateOnFailure)
	l.install(helmArgs...)
	l.awaitExact()
	l.history = l.watchObjects()
	t.Cleanup(l.checkNothingWentWrong)
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	fixture.Must(l, err)
}

func (l *lab) ok(out string, err error) string {
	l.Helper()
	l.must(err)
	return out
}

// try runs a program on the host. It works during clean-up too, when the test's context has ended.
func try(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.WaitDelay = strings.NewReader(stdin), time.Second
	return fixture.Output(command)
}

func script() string { return fixture.Path("test", "lab", "lab") }

func (l *lab) kubeconfig() string {
	l.Helper()
	return filepath.Join(strings.TrimSpace(l.ok(try("", script(), "dir"))), "run", "kubeconfig")
}

func tryKubectl(args ...string) (string, error) {
	return try("", script(), append([]string{"kubectl"}, args...)...)
}

func (l *lab) kubectl(args ...string) string {
	l.Helper()
	return l.ok(tryKubectl(args...))
}

// get decodes what `kubectl get` prints.
func get[T any](args ...string) (object T, err error) {
	out, err := tryKubectl(append([]string{"get", "-o", "json"}, args...)...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &object)
	}
	return object, err
}

// create stores an object, given as JSON or YAML.
func (l *lab) create(manifest string) {
	l.Helper()
	l.ok(try(manifest, script(), "kubectl", "create", "-f", "-"))
}

func tryGuest(command string) (string, error) { return try("", script(), "exec", command) }

// guest runs a shell command on the node, as root, and returns its trimmed output.
func (l *lab) guest(command string) string {
	l.Helper()
	return strings.TrimSpace(l.ok(tryGuest(command)))
}

// push copies programs to the node's PATH.
func (l *lab) push(files ...string) {
	l.Helper()
	l.ok(try("", script(), append([]string{"push"}, files...)...))
}

// tryRestartKubelet returns once the new kubelet has its pods. Settings are as LAB_CPU_POLICY=none.
func tryRestartKubelet(settings ...string) (string, error) {
	return try("", "env", append(settings, script(), "kubelet")...)
}

func (l *lab) restartKubelet(settings ...string) {
	l.Helper()
	l.ok(tryRestartKubelet(settings...))
}

// await retries a check until it passes, and fails with its last error if it never does.
func (l *lab) await(what string, check func() error) {
	l.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(began) > patience {
			l.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(time.Second)
	}
	l.Logf("%s, after %s", what, time.Since(began).Round(100*time.Millisecond))
}

// save keeps output in dist/e2e, for the manual.
func (l *lab) save(name, content string) {
	l.Helper()
	l.Logf("%s:\n%s", name, content)
	fixture.Write(l, fixture.Path("dist", "e2e", name), []byte(content))
}
