package main

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/debug"
)

const statusTimeout = 30 * time.Second

func statusCommand() *cobra.Command {
	var (
		socket string
		watch  bool
	)
	command := &cobra.Command{
		Use: "status", Short: "Ask the running agent what it sees, and what is not working", Args: cli.NoArguments,
		Example: `  kubectl exec -n kube-system numascout-x7k2p -c agent -- numascout status
  numascout status --watch -o json`,
	}
	addSocketFlag(command.Flags(), &socket)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "show it again after each change")
	output := cli.AddChoice(command, "output", "o", "output format (default tree)", "tree", cli.JSON)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := debug.NewClient(socket)
		if err != nil {
			return err
		}
		defer client.Close()
		var shown []byte
		show := func(status debug.Status) error {
			if output.IsData() {
				return printAs(command.OutOrStdout(), output, status)
			}
			var text bytes.Buffer
			options, isTerminal := cli.Terminal(command.OutOrStdout())
			if watch && isTerminal {
				text.WriteString(cli.ClearScreen)
			}
			if err := status.Draw(&text, options); err != nil || bytes.Equal(text.Bytes(), shown) {
				return err
			}
			shown = text.Bytes()
			_, err := command.OutOrStdout().Write(shown)
			return err
		}
		if watch {
			if err := client.Watch(command.Context(), show); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		}
		ctx, cancel := context.WithTimeout(command.Context(), statusTimeout)
		defer cancel()
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		return show(status)
	}
	return command
}
