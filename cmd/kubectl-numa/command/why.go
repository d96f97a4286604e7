package command

import (
	"fmt"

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
		ValidArgsFunction: a.completeFrom(func(f *fleet.Fleet) (names []string) {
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
		f, err := a.load(cmd.Context(), load.Query{Classes: true})
		if err != nil {
			return err
		}
		namespace := a.namespace()
		if *everywhere {
			namespace = ""
		}
		pods, err := podsOf(f, t, namespace)
		if err != nil {
			return err
		}
		explanations := advice.Why(f, pods)
		return emit(a, format, struct {
			Explanations []fleet.Explanation `json:"explanations"`
		}{explanations}, func(page *cluster.Page) {
			for _, e := range explanations {
				page.Why(e, namespace)
			}
			if len(explanations) == 0 {
				page.NothingStuck(pods)
			}
		})
	}
	return cmd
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
