package command

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render/cluster"
)

func (a *app) canDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "can-drain (NODE | KEY=VALUE)...",
		Short: "Tell whether the pods of some nodes would be admitted elsewhere",
		Long: `Tell whether the pods of some nodes would be admitted elsewhere, and where.
It names the pods that would not, and the disruption budgets that would block.
KEY is provider, region, zone, pool or a label. It changes nothing. The exit
status is 0 if the nodes can be drained.`,
		Example: `  kubectl numa can-drain node-3 && kubectl drain node-3 --ignore-daemonsets
  kubectl numa can-drain zone=eu-1a`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeFrom(load.Query{SkipPods: true}, nodeNames),
	}
	format := addFormat(cmd)
	grouping := addGrouping(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		removals, err := parseEach("can-drain", args, parseRemoval)
		if err != nil {
			return err
		}
		f, err := a.loadFor(cmd, everyNode(), load.Query{Classes: true, Templates: true, Budgets: true})
		if err != nil {
			return err
		}
		if err := grouping.CheckLabels(f); err != nil {
			return err
		}
		drain, err := plan.CanDrain(f, removals, *grouping)
		if err != nil {
			return err
		}
		a.answer(drain.Outcome == plan.Placed)
		return emit(a, format, drain, func(page *cluster.Page) { page.Drain(drain) })
	}
	return cmd
}

func nodeNames(f *fleet.Fleet) (names []string) {
	for _, node := range f.Nodes {
		names = append(names, node.Name)
	}
	return names
}
