package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/advice"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render/cluster"
)

// nodeList is the JSON of the commands that answer for each node.
type nodeList[T any] struct {
	Nodes []T `json:"nodes"`
}

// fitAnswer is the JSON of fit.
type fitAnswer struct {
	plan.Joint
	Advice []fleet.Explanation `json:"advice,omitempty"`
	nodeList[fleet.NodeFit]
}

func (a *app) fit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit (-f FILE | KIND/NAME | --cpu CPUS --memory SIZE)",
		Short: "Tell whether workloads would fit, and which nodes admit their pods",
		Long: `Tell whether workloads would fit, and which nodes admit their pods.
All replicas of all workloads are placed together. A workload that already runs
is an update, and its rollout is checked too. KIND is deploy, sts or ds. The
exit status is 0 only if everything fits.`,
		Example: `  kubectl numa fit -f deployment.yaml && kubectl apply -f deployment.yaml
  helm template ./chart | kubectl numa fit -f -
  kubectl numa fit deploy/web -n shop
  kubectl numa fit --cpu 8 --memory 16Gi --device nvidia.com/gpu=1`,
		Args: cobra.MaximumNArgs(2),
	}
	var pod workloadFlags
	pod.add(cmd)
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named, err := a.workloadsToFit(cmd.Context(), &pod, args)
		if err != nil {
			return err
		}
		f, err := a.loadFor(cmd, nodes, load.Query{Templates: true, Budgets: true}, named...)
		if err != nil {
			return err
		}
		// KIND/NAME asks whether the live object could be rolled out again.
		if len(args) == 0 && a.from == nil {
			a.markUnchanged(cmd.Context(), f, named)
		}
		workloads := valuesOf(named)
		for i, w := range workloads {
			workloads[i] = f.AsApplied(w)
		}
		answer := fitAnswer{Joint: plan.Gate(f, workloads)}
		for _, name := range a.manifest.Opaque {
			a.note("Warning: %s.", fleet.OpaqueRemark(name))
			answer.Withhold(plan.PlanNotKnown, "the pods of "+name+" are not known")
		}
		vacated := plan.Vacated(f, workloads...)
		fits := make([][]fleet.NodeFit, len(workloads))
		for i, w := range workloads {
			fits[i] = vacated.Fit(w)
		}
		plan.ApplyRules(vacated, workloads, fits)
		if format.IsData() {
			answer.Nodes = slices.Concat(fits...)
		}
		a.answer(answer.Outcome == plan.Placed)
		advised := make([]*fleet.Explanation, len(workloads))
		for i, w := range workloads {
			advised[i] = advice.ForNew(vacated, w, fits[i])
			if advised[i] != nil {
				answer.Advice = append(answer.Advice, *advised[i])
			}
		}
		return emit(a, format, answer, func(page *cluster.Page) {
			for i, w := range workloads {
				if w.Replicas == 0 && len(w.Kept) > 0 {
					continue
				}
				page.Fit(w, fits[i])
				page.Advice(advised[i])
				page.RefusalRisks(vacated.RefusalRisks(w, fits[i]))
			}
			page.Gate(answer.Joint, workloads)
		})
	}
	return cmd
}

// markUnchanged compares each workload that already has pods with the cluster's object of its name.
func (a *app) markUnchanged(ctx context.Context, f *fleet.Fleet, workloads []*fleet.Workload) {
	for _, w := range workloads {
		kind, name, _ := strings.Cut(w.Owner, "/")
		if !slices.Contains([]string{"deployment", "statefulset", "daemonset"}, kind) || len(f.PresentPods(*w)) == 0 {
			continue
		}
		var err error
		w.Unchanged, err = a.isUnchanged(ctx, *w, kind, name)
		if err != nil {
			a.note("Warning: the pod template of %s is taken to have changed: %v.", w.Name, err)
		}
	}
}

func (a *app) isUnchanged(ctx context.Context, w fleet.Workload, kind, name string) (bool, error) {
	live, err := a.cluster()
	if err != nil {
		return false, err
	}
	in, err := live.Workload(ctx, w.Namespace, kind, name)
	if err != nil {
		return false, err
	}
	return a.manifest.IsUnchanged(w, in)
}

func valuesOf(workloads []*fleet.Workload) (values []fleet.Workload) {
	for _, w := range workloads {
		values = append(values, *w)
	}
	return values
}

// workloadsToFit takes a live object if the arguments name one, and else what the flags name.
func (a *app) workloadsToFit(ctx context.Context, flags *workloadFlags, args []string) ([]*fleet.Workload, error) {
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
	live, err := a.cluster()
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
	return []*fleet.Workload{&a.manifest.Workloads[0]}, nil
}
