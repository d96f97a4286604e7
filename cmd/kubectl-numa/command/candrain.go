package command

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/drain"
)

func (a *app) canDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "can-drain (NODE | KEY=VALUE)...",
		Short: "Tell whether the pods of some nodes would be admitted elsewhere",
		Long: `Tell whether the pods of some nodes would be admitted elsewhere, and where.
It names the pods that would not, the disruption budgets that would block, and
what kubectl drain would refuse or destroy.
KEY is provider, region, zone, pool or a label. It changes nothing. The exit
status is 0 if the nodes can be drained.`,
		Example: `  kubectl numa can-drain node-3 && kubectl drain node-3 --ignore-daemonsets
  kubectl numa can-drain zone=eu-1a`,
		Args:              cli.Arguments(1, math.MaxInt, "name a node, or a group such as zone=eu-1a"),
		ValidArgsFunction: a.completeFrom(load.Query{SkipPods: true}, nodeNames),
	}
	format := addFormat(cmd)
	grouping := addGrouping(cmd)
	a.addAccept(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		removals, err := parseEach("can-drain", args, parseRemoval)
		if err != nil {
			return err
		}
		c, err := a.loadFor(cmd, everyNode(), load.Everything())
		if err != nil {
			return err
		}
		if err := grouping.CheckLabels(c.ClusterNodes()); err != nil {
			return err
		}
		result, err := drain.Check(c, removals, *grouping, a.accepted)
		if err != nil {
			return err
		}
		a.answer(result.Outcome == planner.Placed)
		return a.emit(format, result)
	}
	return cmd
}

func nodeNames(c *cluster.Cluster) (names []string) {
	for _, node := range c.Nodes {
		names = append(names, node.Name)
	}
	return names
}
