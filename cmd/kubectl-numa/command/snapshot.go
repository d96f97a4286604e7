package command

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/fleet"
	"github.com/numascout/numascout/fleet/source"
	"github.com/numascout/numascout/render"
	"github.com/numascout/numascout/render/cluster"
)

func everything() source.Query { return source.Query{Quotas: true, Classes: true} }

func (a *app) snapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot -o FILE",
		Short: "Save what the other commands read, for --from and diff",
		Long: `Save what the other commands read, for --from and diff.

It keeps names, labels of nodes and amounts: no environment, arguments or images.`,
		Example: `  kubectl numa snapshot -o monday.json
  kubectl numa top --from monday.json`,
		Args: cobra.NoArgs,
	}
	path := cmd.Flags().StringP("output", "o", "", "The `FILE` to write, or - for standard output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch *path {
		case "":
			return errors.New("where to? Give -o FILE")
		case formatJSON, formatYAML: // every other command's -o takes these
			return fmt.Errorf("here -o names a file, and a snapshot is always JSON: give -o - to print it, or -o ./%s", *path)
		}
		f, err := a.load(cmd.Context(), everything())
		if err != nil {
			return err
		} else if *path == "-" {
			_, err = source.WriteSnapshot(a.Out, f, time.Now())
			return err
		}
		hash, err := source.SaveSnapshot(*path, f, time.Now())
		if err != nil {
			return err
		}
		pods := 0
		for range f.Pods {
			pods++
		}
		_, err = fmt.Fprintf(a.Out, "Saved %s and %s, hash %s.\n", render.Count(len(f.Nodes), "node"), render.Count(pods, "pod"), hash)
		return err
	}
	return cmd
}

func (a *app) diff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A [B]",
		Short: "Show what changed between two snapshots, or since one",
		Long: `Show what changed between two snapshots, or since one.

B defaults to the cluster, or to --from. The exit status is 0 for no change and
1 for a change.`,
		Example: `  kubectl numa diff monday.json
  kubectl numa diff monday.json friday.json`,
		Args: cobra.RangeArgs(1, 2),
	}
	format, grouping := addFormat(cmd), addGrouping(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 2 && a.from != nil {
			return errors.New("give either B or --from")
		} else if len(args) == 2 {
			a.from = args[1:]
		}
		before, err := a.readFiles(args[:1])
		if err != nil {
			return err
		}
		after, err := a.load(cmd.Context(), everything())
		if err != nil {
			return err
		}
		d := fleet.Compare(before, after, *grouping)
		a.answer(!d.Changed)
		return emit(a, format, d, func(page *cluster.Page) { page.Diff(d) })
	}
	return cmd
}
