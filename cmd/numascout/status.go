package main

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/agent/debug"
)

const (
	statusTimeout = 30 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func statusCommand() *cobra.Command {
	var (
		socket string
		watch  bool
	)
	command := &cobra.Command{
		Use: "status", Short: "Ask the running agent what it sees, and what is not working", Args: cobra.NoArgs,
		Example: `  kubectl exec -n kube-system numascout-x7k2p -c agent -- numascout status
  numascout status --watch -o json`,
	}
	addSocketFlag(command.Flags(), &socket)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "show it again after each change")
	output := addFormatFlag(command, "tree", "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := debug.NewClient(socket)
		if err != nil {
			return err
		}
		defer client.Close()
		var shown []byte
		show := func(status debug.Status) error {
			if output.chosen == "json" {
				return printAs(command.OutOrStdout(), output.chosen, status)
			}
			var screen bytes.Buffer
			if watch && isTerminal() {
				screen.WriteString(clearScreen)
			}
			if err := status.Draw(&screen, screenOptions()); err != nil || bytes.Equal(screen.Bytes(), shown) {
				return err
			}
			shown = screen.Bytes()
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
