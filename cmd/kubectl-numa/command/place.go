package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render/cluster"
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
		Args: cobra.NoArgs,
	}
	flags := addPlanFlags(cmd)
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
		if len(a.manifest.Opaque) > 0 {
			return fmt.Errorf("%s, or choose a workload with --workload", fleet.OpaqueRemark(a.manifest.Opaque[0]))
		}
		f, err := a.loadForPlan(cmd, flags, workloads...)
		if err != nil {
			return err
		}
		if len(workloads) > 1 {
			joint := plan.Together(f, valuesOf(workloads))
			a.answer(joint.Outcome == plan.Placed)
			return emit(a, flags.format, joint, func(page *cluster.Page) { page.Joint(joint) })
		}
		w := workloads[0]
		answer, err := plan.Place(f, *w, w.Replicas, spreads, *flags.grouping)
		if err != nil {
			return err
		}
		a.answer(answer.Outcome == plan.Placed)
		return emit(a, flags.format, answer, func(page *cluster.Page) { page.Plan(answer) })
	}
	return cmd
}
