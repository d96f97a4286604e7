package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/fit"
	"github.com/numascout/numascout/internal/workload"
)

func (a *app) fit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit (-f FILE | KIND/NAME | --cpu CPUS --memory SIZE)",
		Short: "Tell whether workloads would fit, and which nodes admit their pods",
		Long: `Tell whether workloads would fit, and which nodes admit their pods.
All replicas of all workloads are placed together. A workload that already runs
is an update, and its rollout is checked too. KIND is deploy, sts or ds. The
exit status is 0 only if everything fits, and everything that the manifest
uses was checked or is named by --accept.`,
		Example: `  kubectl numa fit -f deployment.yaml && kubectl apply -f deployment.yaml
  helm template ./chart | kubectl numa fit -f -
  kubectl numa fit deploy/web -n shop
  kubectl numa fit --cpu 8 --memory 16Gi --device nvidia.com/gpu=1`,
		Args: cli.Arguments(0, 2, "name one workload, such as deploy/web, or give each file its own -f"),
	}
	var pod workloadFlags
	a.addWorkload(cmd, &pod)
	a.addAccept(cmd)
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named, err := a.workloadsToFit(cmd.Context(), &pod, args)
		if err != nil {
			return err
		}
		q := load.Query{Templates: load.OfAllPods, Parts: []cluster.Part{cluster.PartPDBs}}
		c, err := a.loadFor(cmd, nodes, q, named...)
		if err != nil {
			return err
		}
		// KIND/NAME asks whether the live object could be rolled out again.
		if len(args) == 0 && a.from == nil {
			a.markUnchanged(cmd.Context(), c, named)
		}
		question := fit.Question{Workloads: named, Unchecked: a.uncheckedOfManifest(c), Accepted: a.accepted, ListsNodes: format.IsData()}
		result := fit.Ask(c, question)
		a.answer(result.Outcome == planner.Placed)
		return a.emit(format, result)
	}
	return cmd
}

// markUnchanged compares each workload that already has pods, or names no count, with the cluster's object of its name.
func (a *app) markUnchanged(ctx context.Context, c *planner.Cluster, workloads []*workload.Workload) {
	for _, w := range workloads {
		kind, name, _ := strings.Cut(w.Owner, "/")
		hasPods := len(c.PresentPods(w)) > 0
		if !slices.Contains([]string{"deployment", "statefulset", "daemonset"}, kind) || !hasPods && !w.CountUnset {
			continue
		}
		if err := a.compareWithLive(ctx, w, kind, name); err != nil && hasPods {
			a.note("Warning: the pod template of %s is taken to have changed: %v.", w.Name, err)
		}
	}
}

func (a *app) compareWithLive(ctx context.Context, w *workload.Workload, kind, name string) error {
	live, err := a.server()
	if err != nil {
		return err
	}
	in, err := live.Workload(ctx, w.Namespace, kind, name)
	if err != nil {
		return err
	}
	return w.CompareWith(in)
}

func valuesOf(workloads []*workload.Workload) (values []workload.Workload) {
	for _, w := range workloads {
		values = append(values, *w)
	}
	return values
}

// workloadsToFit takes a live object if the arguments name one, and else what the flags name.
func (a *app) workloadsToFit(ctx context.Context, flags *workloadFlags, args []string) ([]*workload.Workload, error) {
	if len(args) == 0 {
		return a.workloads(flags)
	}
	t, err := parseTarget(args, "", "deployment", "statefulset", "daemonset")
	switch {
	case err != nil:
		return nil, err
	case t.kind == "":
		return nil, fmt.Errorf("%q is not KIND/NAME, such as deploy/web: give a file with -f", t.name)
	case flags.files != nil || flags.name != "" || flags.sized():
		return nil, errors.New("give either KIND/NAME, or -f, or --cpu and --memory")
	case a.from != nil:
		return nil, fmt.Errorf("%s is read from a cluster: with --from, give its manifest with -f", t)
	}
	live, err := a.server()
	if err != nil {
		return nil, err
	}
	in, err := live.Workload(ctx, a.namespace(), t.kind, t.name)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(a.manifest.Read(in), a.manifest.CheckNotEmpty()); err != nil {
		return nil, err
	}
	return []*workload.Workload{&a.manifest.Workloads[0]}, nil
}
