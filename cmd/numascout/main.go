// Numascout keeps a node's CustomNodeResource and NodeResourceTopology exact.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/render"
)

// version is set by the linker in a release.
var version string

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "numascout:", render.Text(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "numascout",
		Short: "Publish what a node's hardware is, and which pod holds what",
		Example: `  numascout show                   # this machine, with no cluster
  numascout run --node-name node-4 # the agent`,
		Version: cli.Version(version), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(
		runCommand(),
		showCommand(),
		statusCommand(),
		captureCommand(),
		mirrorCommand(),
		tokensCommand(),
		configCommand(),
		checkCRDsCommand(),
		uninstallCommand(),
		&cobra.Command{
			Use: "version", Short: "Print the version", Example: "  numascout version", Args: cli.NoArguments,
			Run: func(command *cobra.Command, _ []string) {
				fmt.Fprintln(command.OutOrStdout(), "numascout", cli.Version(version))
			},
		},
	)
	addCompletionExamples(root)
	return root
}

func addCompletionExamples(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  numascout help show"
		case "completion":
			command.Example = "  source <(numascout completion bash)"
			for _, shell := range command.Commands() {
				shell.Example = fmt.Sprintf("  %s > numascout.%s", shell.CommandPath(), shell.Name())
			}
		}
	}
}
