package command

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render/cluster"
)

func (a *app) zones() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "zones -f FILE --replicas N",
		Short: "Tell whether topology-aware routing would work for a workload",
		Long: `Tell whether topology-aware routing would work for a workload.

Kubernetes gives zone hints only if each zone can have endpoints in proportion
to its CPUs, within a 20% overload. The verdict is that of the EndpointSlice
controller's own code. The exit status is 0 if hints would be on.`,
		Example: `  kubectl numa zones -f web.yaml --replicas 4`,
		Args:    cobra.NoArgs,
	}
	flags := addPlanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f, w, err := a.loadForPlan(cmd, flags)
		if err != nil {
			return err
		}
		routing := plan.Route(f, *w, w.Replicas)
		a.answer(routing.Hints)
		return emit(a, flags.format, routing, func(page *cluster.Page) { page.Routing(routing) })
	}
	return cmd
}
