package command

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/diff"
)

func (a *app) diff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A [B]",
		Short: "Show what changed between two snapshots, or since one",
		Long: `Show what changed between two snapshots, or since one.

B defaults to the cluster, or to --from. The exit status is 0 for no change and
1 for a change.`,
		Example: `  kubectl numa diff monday.json
  kubectl numa diff monday.json friday.json`,
		Args: cli.Arguments(1, 2, "name one or two files that kubectl numa snapshot wrote"),
	}
	format := addFormat(cmd)
	grouping := addGrouping(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 2 && a.from != nil {
			return errors.New("name the later snapshot once: as the second argument, or with --from")
		}
		if len(args) == 2 {
			a.from = args[1:]
		}
		before, err := a.readFiles(args[:1], load.Everything())
		if err != nil {
			return err
		}
		after, err := a.readNoting(cmd.Context(), load.Everything())
		if err != nil {
			return err
		}
		if err := grouping.CheckLabels(slices.Concat(before.Nodes, after.Nodes)); err != nil {
			return err
		}
		d := diff.Compare(before, after, *grouping)
		a.answer(!d.Changed)
		return a.emit(format, d)
	}
	return cmd
}
