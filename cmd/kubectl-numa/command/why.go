package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/internal/workload"
)

func (a *app) why() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [POD | KIND/NAME]",
		Short: "Explain why pods were refused or are pending, and what would work",
		Long: `Explain why pods were refused or are pending, and what would work.

It also explains a resize that the kubelet has refused, and a rollout that has
stalled. Without a name, it explains every such pod of the namespace.`,
		Example: `  kubectl numa why web-7c9
  kubectl numa why deploy/web -n shop
  kubectl numa why -A`,
		Args: cli.Arguments(0, 2, "name one pod or workload, or none for all"),
		ValidArgsFunction: a.completeFrom(podsOnly(), func(c *cluster.Cluster) (names []string) {
			namespace := a.namespace()
			for pod := range c.Pods {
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
		t, err := parseTarget(args, kindPod)
		if err != nil {
			return err
		}
		if t.kind == kindNode {
			return fmt.Errorf("why is about pods: for a node, use kubectl numa describe %s", t.name)
		}
		namespace := a.namespace()
		if *everywhere {
			namespace = ""
		}
		q, err := a.queryForWhy(cmd.Context(), t, namespace)
		if err != nil {
			return err
		}
		c, err := a.load(cmd.Context(), q)
		if err != nil {
			return err
		}
		pods, err := podsOf(c.Source, t, namespace)
		if err != nil {
			return err
		}
		readWorkload := func(namespace, name string) (*workload.Workload, error) {
			return a.storedWorkload(cmd.Context(), q.Sizing, inputs.Key{Namespace: namespace, Workload: name})
		}
		return a.emit(format, why.Ask(c, why.Question{Pods: pods, Namespace: namespace, IsNamed: t.name != "", ReadWorkload: readWorkload}))
	}
	return cmd
}

// queryForWhy first looks at the named pods alone. Only a stuck pod needs the whole cluster to be read.
func (a *app) queryForWhy(ctx context.Context, t target, namespace string) (load.Query, error) {
	all := load.Everything()
	if a.from != nil {
		all.Sizing = inputs.NewObjects()
	}
	if a.from != nil || namespace == "" {
		return all, nil
	}
	probe := load.Query{SkipTopology: true, SkipNodes: true, PodNamespace: namespace}
	if t.kind == kindPod && t.name != "" {
		probe = load.Query{SkipTopology: true, SkipNodes: true, PodName: t.name}
	}
	c, err := a.read(ctx, probe)
	if err != nil || c.Lacks(cluster.PartPods) {
		return all, err
	}
	pods, err := podsOf(c, t, namespace)
	switch {
	case err != nil && probe.PodNamespace != "":
		return all, noPodOfWorkload(t.String(), namespace)
	case err != nil || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Stuck != nil || pod.HasStuckResize() }):
		return all, err
	case len(pods) == 1:
		return load.Query{Node: pods[0].Node, Templates: load.OfAllPods}, nil
	case t.name != "":
		return load.Query{Pods: &cluster.PodSelection{Namespace: namespace, Owner: t.String()}}, nil
	}
	return load.Query{SkipTopology: true, PodNamespace: namespace, Templates: load.OfAllPods}, nil
}

// storedWorkload reads a workload from the cluster, or with --from takes it from the objects that the files held.
func (a *app) storedWorkload(ctx context.Context, inFiles *inputs.Objects, key inputs.Key) (*workload.Workload, error) {
	if a.from != nil {
		controller := inFiles.Controllers[key]
		switch {
		case controller == nil:
			return nil, errors.New("it is not in the input")
		case controller.Problem != "":
			return nil, errors.New(controller.Problem)
		}
		return &controller.Workload, nil
	}
	live, err := a.server()
	if err != nil {
		return nil, err
	}
	in, err := live.Workload(ctx, key.Namespace, key.Kind(), key.Name())
	if err != nil {
		return nil, err
	}
	var manifest workload.Manifest
	if err := cmp.Or(manifest.Read(in), manifest.CheckNotEmpty()); err != nil {
		return nil, err
	}
	return &manifest.Workloads[0], nil
}

// podsOf looks in every namespace if the given one is empty.
func podsOf(c *cluster.Cluster, t target, namespace string) (pods []*cluster.Pod, err error) {
	elsewhere := ""
	for pod := range c.Pods {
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
	case pods == nil && c.Lacks(cluster.PartPods):
		return nil, errors.New("the pods could not be read: add them to --from or ask for the ClusterRole numascout-viewer, " +
			"or give the pod's manifest to kubectl numa fit -f")
	case pods != nil || t.name == "":
		return pods, nil
	case elsewhere != "":
		return nil, fmt.Errorf("found no %s in namespace %s: try -n %s", t.podWords(), namespace, elsewhere)
	case t.kind != kindPod:
		return nil, noPodOfWorkload(t.String(), namespace)
	}
	return nil, fmt.Errorf("found no pod %s in any namespace: if it was deleted, give its manifest to kubectl numa fit -f", t.name)
}
