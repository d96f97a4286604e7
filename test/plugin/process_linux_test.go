package plugin

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

const argumentsVariable = "NUMASCOUT_TEST_PLUGIN_ARGUMENTS"

// pluginProcess returns the plugin as a process of its own. The test that calls it runs again in that
// process, and becomes the plugin at this call.
func pluginProcess(t *testing.T, args ...string) *exec.Cmd {
	if line, isChild := os.LookupEnv(argumentsVariable); isChild {
		streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
		syscall.Exit(command.Run(t.Context(), strings.Split(line, "\n"), streams, ""))
	}
	test, _, _ := strings.Cut(t.Name(), "/")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
	cmd.Env = append(os.Environ(), argumentsVariable+"="+strings.Join(args, "\n"), "TMPDIR="+t.TempDir())
	return cmd
}

func TestAnInterruptLeavesNoTemporaryFile(t *testing.T) {
	directory := t.TempDir()
	cmd := pluginProcess(t, "snapshot", "--from", "-", "-o", directory+"/snapshot.json")
	object := string(fixture.Read(t, jsonFile(t, codec.ToCNR(exampleHost(1).Topology))))
	var objects strings.Builder
	for i := range 2000 {
		objects.WriteString(strings.ReplaceAll(object, "node-1", fmt.Sprint("node-", i)))
	}
	cmd.Stdin = strings.NewReader(objects.String())
	fixture.Must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	names := func() (names []string) {
		entries, err := os.ReadDir(directory)
		fixture.Must(t, err)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}
	for len(names()) == 0 {
		if len(ended) > 0 && len(names()) == 0 {
			t.Fatalf("it wrote nothing, and ended with %v", <-ended)
		}
	}
	_ = cmd.Process.Signal(os.Interrupt) // on a busy machine the process may have finished already
	<-ended
	if left := names(); len(left) > 1 || len(left) == 1 && left[0] != "snapshot.json" {
		t.Errorf("it left %v", left)
	}
}

// endless repeats a text for ever.
type endless struct {
	text   string
	offset int
}

func (e *endless) Read(buffer []byte) (int, error) {
	length := copy(buffer, e.text[e.offset:])
	e.offset = (e.offset + length) % len(e.text)
	return length, nil
}

func TestAnEndlessInputIsRefusedWithinAGibibyte(t *testing.T) {
	// The race detector would multiply the plugin's memory.
	plugin := t.TempDir() + "/kubectl-numa"
	fixture.Must(t, fixture.BuildWithoutRaceDetector("cmd/kubectl-numa", plugin))
	for name, c := range map[string]struct{ start, repeated string }{
		"one JSON value": {`{"kind": "List", "items": [`, `{},`},
		"YAML documents": {"", "kind: Pod\nmetadata: {name: a}\n---\n"},
	} {
		t.Run(name, func(t *testing.T) {
			// Past this limit, in KiB, the plugin dies with "out of memory". The peak that the kernel reports
			// would not do, since it starts from this test's own.
			cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 1048576 && exec "$0" top --from -`, plugin)
			cmd.Stdin = io.MultiReader(strings.NewReader(c.start), &endless{text: strings.Repeat(c.repeated, 1<<16)})
			output, _ := cmd.CombinedOutput() // the exit status is checked below
			result{out: string(output), status: cmd.ProcessState.ExitCode()}.expect(t, 2, "over the limit of 512 MiB")
		})
	}
}

func TestAnOversizedFileIsRefusedUnread(t *testing.T) {
	path := t.TempDir() + "/sparse.json"
	fixture.Write(t, path, nil)
	fixture.Must(t, os.Truncate(path, 4<<30+1))
	numa(t, "top --from", path).expect(t, 2, "over the limit of 4096 MiB")
}
