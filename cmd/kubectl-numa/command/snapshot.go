package command

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/words"
)

func (a *app) snapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot -o FILE",
		Short: "Save what the other commands read, for --from and diff",
		Long: `Save what the other commands read, for --from and diff.

It keeps names, labels and amounts: no environment, arguments or images.`,
		Example: `  kubectl numa snapshot -o monday.json
  kubectl numa top --from monday.json`,
		Args: cli.Arguments(0, 0, "name the file with -o"),
	}
	path := cmd.Flags().StringP("output", "o", "", "The `FILE` to write, or - for standard output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch *path {
		case "":
			return errors.New("the snapshot needs a file: give -o FILE, or -o - to print it")
		case cli.JSON, cli.YAML: // every other command's -o takes these
			return fmt.Errorf("here -o names a file, and a snapshot is always JSON: give -o - to print it, or -o ./%s",
				*path)
		}
		c, err := a.readNoting(cmd.Context(), load.Everything())
		if err != nil {
			return err
		}
		if *path == "-" {
			_, err = snapshot.Write(a.Out, c)
			return err
		}
		// Signals are caught only while a temporary file exists. At any other time they end the process at once.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		hash, err := snapshot.Save(ctx, *path, c)
		if err != nil {
			return err
		}
		pods := 0
		for range c.Pods {
			pods++
		}
		_, err = fmt.Fprintf(a.Out, "Saved %s and %s, hash %s.\n",
			words.Count(len(c.Nodes), "node"), words.Count(pods, "pod"), hash)
		return err
	}
	return cmd
}
