package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/describe"
	"github.com/numascout/numascout/kubelet"
)

func (a *app) describe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe (NODE | pod/NAME | KIND/NAME)",
		Short: "Show a node's tree and CPU map, one pod, or a workload's pods",
		Long: `Show a node's tree and CPU map, one pod, or a workload's pods.

KIND is that of any controller of pods, such as deploy, sts, ds, job or cj.`,
		Example: `  kubectl numa describe node-4
  kubectl numa describe pod/etl -n batch
  kubectl numa describe deploy/web`,
		Args:              cli.Arguments(1, 2, "name one node, or one pod or workload, such as pod/db or deploy/web"),
		ValidArgsFunction: a.completeDescribe,
	}
	format := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := parseTarget(args, kindNode)
		if err != nil {
			return err
		}
		var result answer
		switch t.kind {
		case kindNode:
			result, err = a.describeNode(cmd.Context(), t.name)
		case kindPod:
			result, err = a.describePod(cmd.Context(), kubelet.PodName{Namespace: a.namespace(), Name: t.name})
		default:
			result, err = a.describeWorkload(cmd.Context(), t)
		}
		if err != nil {
			return err
		}
		return a.emit(format, result)
	}
	return cmd
}

func (a *app) describeNode(ctx context.Context, name string) (answer, error) {
	c, err := a.load(ctx, load.Query{Node: name, Templates: load.OfAllPods, LabelsEndedPods: true})
	if err != nil {
		return nil, err
	}
	node := c.Node(name)
	if node == nil {
		return nil, fmt.Errorf("found no node %q: kubectl numa top lists the nodes; "+
			"a pod is named pod/NAME, and a workload like deploy/NAME", name)
	}
	return describe.NodeOf(node), nil
}

func (a *app) describePod(ctx context.Context, name kubelet.PodName) (answer, error) {
	c, err := a.loadForPods(ctx, &cluster.PodSelection{Namespace: name.Namespace, Names: []string{name.Name}})
	if err != nil {
		return nil, err
	}
	assignments, found := describe.PodOf(c, name)
	switch {
	case found:
		return assignments, nil
	case !c.Source.HasPodsOf(name.Namespace):
		return nil, fmt.Errorf("no node's object has the pod %s, and %w", name.Name, a.podsUnreadable(name.Namespace))
	default:
		return nil, podNotFound(name.Namespace, name.Name)
	}
}

func (a *app) describeWorkload(ctx context.Context, t target) (answer, error) {
	selection := &cluster.PodSelection{Namespace: a.namespace(), Owner: t.String()}
	selected, err := a.judgePods(ctx, selection)
	if err != nil {
		return nil, err
	}
	return describe.WorkloadOf(selection.Namespace, selection.Owner, selected), missingPods(selection, selected)
}

func (a *app) completeDescribe(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(load.Query{}, func(c *cluster.Cluster) (names []string) {
		for _, node := range c.Nodes {
			names = append(names, node.Name)
		}
		namespace := a.namespace()
		for pod := range c.Pods {
			if pod.Ref.Namespace == namespace {
				names = append(names, target{kindPod, pod.Ref.Name}.String())
			}
		}
		return append(names, workloadsIn(c, namespace, typed)...)
	})(cmd, args, typed)
}
