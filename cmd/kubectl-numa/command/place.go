package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/place"
)

func (a *app) place() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "place -f FILE --replicas N [--spread KEY[=MIN:MAX]]...",
		Short: "Choose nodes for replicas, spread over zones, pools or any label",
		Long: `Choose nodes for replicas, spread over zones, pools or any label.

KEY is provider, region, zone, pool, node or a label. The replicas go to at
least MIN and at most MAX of its groups, as evenly as there is room. It prints
a plan and changes nothing. Several workloads are placed together. The exit
status is 0 if there is a plan.`,
		Example: `  kubectl numa place -f web.yaml --replicas 12 --spread zone=2:3 --spread node
  kubectl numa place -f web.yaml --without zone=eu-1a --add rt=2`,
		Args: cli.Arguments(0, 0, "give the manifest with -f"),
	}
	flags := a.addPlanFlags(cmd)
	flags.nodes = addSelector(cmd)
	keys := cmd.Flags().StringArray("spread", nil, "Spread over the groups of `KEY[=MIN:MAX]` (repeatable)")
	completeKeys(cmd, "spread")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		spreads, err := parseSpreads(*keys)
		if err != nil {
			return err
		}
		workloads, err := a.workloads(&flags.pod)
		if err != nil {
			return err
		}
		if len(workloads) > 1 && len(spreads) > 0 {
			return fmt.Errorf("--spread is for one workload, and the manifest has %s: choose one with --workload",
				namesOf(workloads))
		}
		c, err := a.loadForPlan(cmd, flags, workloads...)
		if err != nil {
			return err
		}
		if len(workloads) > 1 {
			result := c.PlaceAll(valuesOf(workloads))
			a.conclude(c, &result.Verdict)
			return a.emit(flags.format, place.Several{Result: result})
		}
		plan, err := c.Place(*workloads[0], spreads, *flags.grouping)
		if err != nil {
			return err
		}
		a.conclude(c, &plan.Verdict)
		return a.emit(flags.format, place.One{Plan: plan})
	}
	return cmd
}

// conclude qualifies a verdict by what was not checked, and sets the exit status.
func (a *app) conclude(c *planner.Cluster, verdict *planner.Verdict) {
	verdict.Note(a.uncheckedOfManifest(c)...)
	verdict.Qualify(a.accepted)
	a.answer(verdict.Outcome == planner.Placed)
}
