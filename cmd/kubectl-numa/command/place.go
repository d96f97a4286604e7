package command

import (
	"github.com/spf13/cobra"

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
a plan and changes nothing. The exit status is 0 if there is a plan.`,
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
		f, w, err := a.loadForPlan(cmd, flags)
		if err != nil {
			return err
		}
		answer, err := plan.Place(f, *w, w.Replicas, spreads, *flags.grouping)
		if err != nil {
			return err
		}
		a.answer(answer.Outcome == plan.Placed)
		return emit(a, flags.format, answer, func(page *cluster.Page) { page.Plan(answer) })
	}
	return cmd
}
