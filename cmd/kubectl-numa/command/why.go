package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/advice"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/render/cluster"
)

func (a *app) why() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [POD | KIND/NAME]",
		Short: "Explain why pods were refused or are pending, and what would work",
		Long: `Explain why pods were refused or are pending, and what would work.

Without a name, it explains every such pod of the namespace.`,
		Example: `  kubectl numa why web-7c9
  kubectl numa why deploy/web -n shop
  kubectl numa why -A`,
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeFrom(podsOnly(), func(f *fleet.Fleet) (names []string) {
			namespace := a.namespace()
			for pod := range f.Pods {
				if pod.Stuck != nil && pod.Ref.Namespace == namespace {
					names = append(append(names, pod.Ref.Name), pod.Owners...)
				}
			}
			return names
		}),
	}
	format := addFormat(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Look in every namespace")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := parseTarget(
			args,
			kindPod,
			kindPod,
			"deployment",
			"replicaset",
			"statefulset",
			"daemonset",
			"job",
			"cronjob",
		)
		if err != nil {
			return err
		}
		namespace := a.namespace()
		if *everywhere {
			namespace = ""
		}
		q, err := a.queryForWhy(cmd.Context(), t, namespace)
		if err != nil {
			return err
		}
		f, err := a.load(cmd.Context(), q)
		if err != nil {
			return err
		}
		pods, err := podsOf(f, t, namespace)
		if err != nil {
			return err
		}
		answer := whyAnswer{Explanations: advice.Why(f, pods)}
		if len(answer.Explanations) == 0 && len(pods) > 0 && t.name != "" {
			answer.NotPinned = f.WhyNotPinned(pods[0])
		}
		return emit(a, format, answer, func(page *cluster.Page) {
			page.Why(answer.Explanations, namespace)
			if len(answer.Explanations) == 0 {
				page.NothingStuck(pods, answer.NotPinned)
			}
		})
	}
	return cmd
}

// whyAnswer is the JSON of why.
type whyAnswer struct {
	Explanations []fleet.Explanation `json:"explanations"`
	// NotPinned says why the pod that was named runs without CPUs of its own.
	NotPinned string `json:"notPinned,omitempty"`
}

// queryForWhy first looks at the named pods alone. Only a stuck pod needs the whole cluster to be read.
func (a *app) queryForWhy(ctx context.Context, t target, namespace string) (load.Query, error) {
	all := load.Query{Classes: true, Templates: true, Budgets: true}
	if a.from != nil || namespace == "" {
		return all, nil
	}
	probe := load.Query{SkipTopology: true, SkipNodes: true, PodNamespace: namespace}
	if t.kind == kindPod && t.name != "" {
		probe = load.Query{SkipTopology: true, SkipNodes: true, PodName: t.name}
	}
	f, err := a.read(ctx, probe)
	if err != nil || f.Lacks(fleet.PartPods) {
		return all, err
	}
	pods, err := podsOf(f, t, namespace)
	switch {
	case err != nil && probe.PodNamespace != "":
		return all, fmt.Errorf("found no pod for %s in namespace %s: name its namespace with -n", t, namespace)
	case err != nil || slices.ContainsFunc(pods, func(pod *fleet.Pod) bool { return pod.Stuck != nil }):
		return all, err
	case len(pods) == 1:
		return load.Query{Node: pods[0].Node, Specs: true}, nil
	}
	return load.Query{SkipTopology: true, PodNamespace: namespace, Specs: true}, nil
}

// podsOf looks in every namespace if the given one is empty.
func podsOf(f *fleet.Fleet, t target, namespace string) (pods []*fleet.Pod, err error) {
	elsewhere := ""
	for pod := range f.Pods {
		if !t.matches(pod) {
			continue
		}
		if namespace == "" || pod.Ref.Namespace == namespace {
			pods = append(pods, pod)
		} else {
			elsewhere = pod.Ref.Namespace
		}
	}
	switch {
	case pods == nil && f.Lacks(fleet.PartPods):
		return nil, fmt.Errorf("no such pod could be read: without pods, use fit -f with the pod's manifest")
	case pods != nil || t.name == "":
		return pods, nil
	case elsewhere != "":
		return nil, fmt.Errorf("found no pod for %s in namespace %s: try -n %s", t, namespace, elsewhere)
	}
	return nil, fmt.Errorf("found no pod for %s in any namespace", t)
}
