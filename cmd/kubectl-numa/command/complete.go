package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// The values of --dry-run.
const (
	dryRunServer = "server"
	dryRunClient = "client"
)

func (a *app) addAccept(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.accepted, "accept", nil, "Answer as if the unchecked thing of this `NAME` were not there (repeatable)")
}

// inNamespace leaves out the workloads that are nil, and gives the others a namespace.
func (a *app) inNamespace(workloads ...*workload.Workload) (given []*workload.Workload) {
	for _, w := range workloads {
		if w != nil {
			w.Namespace = cmp.Or(w.Namespace, a.namespace())
			given = append(given, w)
		}
	}
	return given
}

// loadFor loads the selected nodes, and turns each workload that is not nil into what the API server would create.
func (a *app) loadFor(cmd *cobra.Command, nodes *selector, q load.Query, workloads ...*workload.Workload) (*planner.Cluster, error) {
	switch {
	case !slices.Contains([]string{"", dryRunServer, dryRunClient}, a.dryRun):
		return nil, errors.New("--dry-run: give server or client")
	case a.dryRun == dryRunServer && a.from != nil:
		return nil, errors.New("--dry-run=server needs a cluster: leave out --from")
	}
	workloads = a.inNamespace(workloads...)
	q.NodeSelector = nodes.String()
	q = q.For(workloads...)
	q.Parts = slices.Concat(q.Parts, a.manifest.Needs())
	c, err := a.load(cmd.Context(), q)
	if err != nil {
		return nil, err
	}
	if err := a.complete(cmd.Context(), c, workloads); err != nil {
		return nil, err
	}
	return nodes.apply(c)
}

// complete says once if the API server did not complete the pods.
func (a *app) complete(ctx context.Context, c *planner.Cluster, workloads []*workload.Workload) error {
	completer := workload.Completer{Before: &c.Source.Objects, Objects: &c.Objects, Manifest: &a.manifest}
	if a.from == nil && a.dryRun != dryRunClient && len(workloads) > 0 {
		live, err := a.server()
		if err != nil {
			return err
		}
		completer.Server = live.Client()
	}
	const modelled = "Note: what admission webhooks would add to the pods, such as a sidecar, is not counted"
	switch causes := completer.Complete(ctx, workloads); {
	case len(causes) > 0 && a.dryRun == dryRunServer:
		return fmt.Errorf("--dry-run=server: %w", causes[0])
	case len(causes) > 0:
		a.note("%s: %v.", modelled, causes[0])
	case a.from != nil && a.dryRun == "" && len(a.manifest.Workloads) > 0:
		a.note("%s.", modelled)
	}
	return nil
}

// uncheckedOfManifest returns what is not checked of the manifest as a whole, as opposed to one workload.
func (a *app) uncheckedOfManifest(c *planner.Cluster) []kinds.Unchecked {
	hasPods := func(w *workload.Workload) bool { return len(c.PresentPods(w)) > 0 }
	beyondQuotas := a.manifest.CountsBeyondQuotas(&c.Source.Objects, &c.Objects, a.namespace(), hasPods)
	return slices.Concat(a.manifest.Unchecked, beyondQuotas)
}

// warnOfUnchecked is for a command whose exit status does not rest on the workload, which may be nil.
func (a *app) warnOfUnchecked(w *workload.Workload) {
	if w == nil {
		return
	}
	if w.Forbidden != "" {
		a.note("Warning: %s.", w.Refusal())
	}
	for _, unchecked := range w.Unchecked() {
		a.note("Warning: %s.", unchecked.Remark)
	}
}
