package command

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/query/zones"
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
		Args:    cli.Arguments(0, 0, "give the manifest with -f"),
	}
	flags := a.addPlanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := a.workload(&flags.pod)
		if err != nil {
			return err
		}
		c, err := a.loadForPlan(cmd, flags, w)
		if err != nil {
			return err
		}
		routing := zones.Route(c, w, a.accepted)
		if w.HasPlacementRules() {
			a.note("Warning: %s: its own affinity and spread may deal the replicas over the zones otherwise.", w.Name)
		}
		a.answer(routing.IsYes())
		return a.emit(flags.format, routing)
	}
	return cmd
}
