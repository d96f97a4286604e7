// Package plugin tests kubectl numa from its command line: on files, and on a real API server.
package plugin

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the example snapshots and the output in the manual")

type result struct {
	out, errOut string
	status      int
}

func numaWithInput(tb testing.TB, input string, args ...string) result {
	var out, errOut strings.Builder
	status := command.Run(
		tb.Context(),
		args,
		genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut},
		"v1.2.3",
	)
	return result{out.String(), errOut.String(), status}
}

// numa runs a command line. WEB and FLEET stand for the example files.
func numa(tb testing.TB, line string, more ...string) result {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.NewReplacer("WEB", fixture.Path("examples", "fleet-web.yaml"), "FLEET", fixture.Path("examples", "fleet.json")).
			Replace(args[i])
	}
	return numaWithInput(tb, "", append(args, more...)...)
}

// expect checks the exit status, and looks for each text whatever the wrapping.
func (r result) expect(tb testing.TB, status int, texts ...string) {
	tb.Helper()
	printed := strings.Join(strings.Fields(r.out+r.errOut), " ")
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			tb.Errorf("want %q in:\n%s%s", text, r.out, r.errOut)
		}
	}
	if r.status != status {
		tb.Errorf("exit status %d, want %d:\n%s%s", r.status, status, r.out, r.errOut)
	}
}

// jsonFile writes objects as a stream of JSON.
func jsonFile(tb testing.TB, objects ...any) string {
	var text strings.Builder
	for _, object := range objects {
		fixture.Must(tb, json.NewEncoder(&text).Encode(object))
	}
	path := filepath.Join(tb.TempDir(), "objects.json")
	fixture.Write(tb, path, []byte(text.String()))
	return path
}
