package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/fixture"
)

func runConfig(args ...string) (out, warnings string, err error) {
	var stdout, stderr bytes.Buffer
	command := configCommand()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	command.SetArgs(args)
	err = command.Execute()
	return stdout.String(), stderr.String(), err
}

func TestConfigCheck(t *testing.T) {
	full := fixture.Path("internal", "config", "testdata", "full.yaml")
	tied := filepath.Join(t.TempDir(), "tied.yaml")
	fixture.Write(t, tied, bytes.ReplaceAll(fixture.Read(t, full), []byte("priority: 20"), []byte("priority: 10")))
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"check", full}, "# override: none\n"},
		{[]string{"check", full, "--labels", "a=b,pool=fpga"}, "  example.com/fpga: FPGA\n"},
		{[]string{"check", full, "--labels", "pool=fpga", "--labels", "canary="}, "# override: canary\n"},
		{[]string{"check", full, "--node-name", "worker-7"}, "# override: incident, until 2099-01-31T18:00:00Z\n"},
		{[]string{"check", full, "--labels", "pool"}, "reading --labels"},
		{[]string{"check", tied}, `warning: overrides "fpga-pool" and "canary" tie`},
		{
			[]string{"check", tied, "--labels", "pool=fpga,canary=yes"},
			tied + `: overrides "fpga-pool" and "canary" tie`,
		},
		{[]string{"chek", full}, `unknown command "chek"`},
	} {
		if got := fmt.Sprint(runConfig(test.args...)); !strings.Contains(got, test.want) {
			t.Errorf("%v gave\n%s\nwant %q", test.args, got, test.want)
		}
	}
}

func TestConfigCheckPrintsAFileOfTheSameSettings(t *testing.T) {
	first, _, err := runConfig("check", fixture.Path("internal", "config", "testdata", "full.yaml"))
	fixture.Must(t, err)
	printed := filepath.Join(t.TempDir(), "printed.yaml")
	fixture.Write(t, printed, []byte(first))
	if second, _, err := runConfig("check", printed); err != nil || second != first {
		t.Errorf("got\n%s%v\nwant\n%s", second, err, first)
	}
}
