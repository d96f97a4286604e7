package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/debug"
)

func captureCommand() *cobra.Command {
	var (
		source       sourceFlags
		socket, file string
	)
	command := &cobra.Command{
		Use: "capture -o FILE", Short: "Write an archive for a bug report, which show --from replays",
		Args: cli.Arguments(0, 0, "name the file with -o"),
		Long: "Write an archive for a bug report, which show --from replays. It comes from the running agent if\n" +
			"there is one, and otherwise from this machine. It names pods, and holds no secret.",
		Example: `  kubectl exec -n kube-system numascout-x7k2p -c agent -- numascout capture -o - > node-4.tar.gz
  sudo numascout capture -o node-4.tar.gz`,
		RunE: func(command *cobra.Command, _ []string) error {
			if file == "" {
				return errors.New("the capture needs a file: give -o FILE, or -o - for standard output")
			}
			if _, isTerminal := cli.Terminal(command.OutOrStdout()); file == "-" && isTerminal {
				return errors.New("a capture is not text: redirect standard output to a file, " +
					"and with kubectl exec leave out -t")
			}
			// Nothing is written until all is read, so a failure leaves an earlier file as it was.
			var archive bytes.Buffer
			var err error
			if asksAgent(command, socket) {
				err = captureAgent(command, socket, &archive)
			} else {
				err = source.with(command, func(snapshot capture.Snapshot) error { return snapshot.Write(&archive) })
			}
			if err != nil {
				return err
			}
			if file == "-" {
				_, err = archive.WriteTo(command.OutOrStdout())
				return err
			}
			if err := os.WriteFile(file, archive.Bytes(), 0o600); err != nil {
				return fmt.Errorf("writing the capture: %w; choose another place, or -o - for standard output", err)
			}
			return nil
		},
	}
	source.add(command)
	addSocketFlag(command.Flags(), &socket)
	command.Flags().StringVarP(&file, "output", "o", "", "the `file` to write, or - for standard output")
	command.MarkFlagsMutuallyExclusive("from", "debug-socket")
	return command
}

func asksAgent(command *cobra.Command, socket string) bool {
	given := command.Flags().Changed
	_, err := os.Stat(socket)
	namesSource := slices.ContainsFunc([]string{"from", "host-root", "kubelet-root"}, given)
	return given("debug-socket") || err == nil && !namesSource
}

func captureAgent(command *cobra.Command, socket string, archive *bytes.Buffer) error {
	client, err := debug.NewClient(socket)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Capture(command.Context(), archive)
}
