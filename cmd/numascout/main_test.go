package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/test/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"numascout": func() { os.Exit(execute()) }})
}

func TestScripts(t *testing.T) {
	capture := fixture.Step(t, "init/4-leftover-refused")
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("CAPTURE", capture)
		return nil
	}})
}

func TestEveryHelpHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if command.Example == "" {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(rootCommand())
}
