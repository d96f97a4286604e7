package main

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/manual"
)

var update = flag.Bool("update", false, "rewrite the manual's page of commands, and the output of its examples")

func TestTheManualHasEveryCommand(t *testing.T) {
	// Some flags take their defaults from these variables.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name == "NODE_NAME" || strings.HasPrefix(name, "NUMASCOUT_") {
			t.Setenv(name, "")
		}
	}
	const introduction = "`numascout` is the agent's program. The chart sets its flags, and `--help` gives examples.\n" +
		"There are also `version` and `completion`."
	manual.Expect(t, fixture.Path("docs", "reference", "agent-commands.md"), manual.Commands(rootCommand(), introduction), *update)
}

func TestTheManualsExamples(t *testing.T) {
	manual.RunExamples(t, "numascout", *update, func(arguments string) (string, int) {
		var printed strings.Builder
		root := rootCommand()
		root.SetArgs(strings.Fields(arguments))
		root.SetOut(&printed)
		root.SetErr(&printed)
		fixture.Must(t, root.ExecuteContext(t.Context()))
		return printed.String(), 0
	})
}
