package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/render/cluster"
	"github.com/numascout/numascout/kubelet"
)

func (a *app) describe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe (NODE | pod/NAME)",
		Short: "Show a node's tree and CPU map, or what one pod holds",
		Example: `  kubectl numa describe node-4
  kubectl numa describe pod/etl -n batch`,
		Args: cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeFrom(load.Query{}, func(f *fleet.Fleet) (names []string) {
			for _, node := range f.Nodes {
				names = append(names, node.Name)
			}
			namespace := a.namespace()
			for pod := range f.Pods {
				if pod.Ref.Namespace == namespace {
					names = append(names, target{kindPod, pod.Ref.Name}.String())
				}
			}
			return names
		}),
	}
	format := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := parseTarget(args, kindNode, kindNode, kindPod)
		if err != nil {
			return err
		}
		if t.kind == kindPod {
			return a.describePod(cmd, format, kubelet.PodName{Namespace: a.namespace(), Name: t.name})
		}
		f, err := a.load(cmd.Context(), load.Query{Node: t.name, Specs: true})
		if err != nil {
			return err
		}
		node := f.Node(t.name)
		if node == nil {
			return fmt.Errorf("found no node %q: top lists the nodes, and a pod is named pod/NAME", t.name)
		}
		return emit(a, format, node, func(page *cluster.Page) { page.Node(node) })
	}
	return cmd
}

func (a *app) describePod(cmd *cobra.Command, format *cli.Choice, name kubelet.PodName) error {
	q := load.Query{Specs: true}
	if a.from == nil {
		live, err := a.cluster()
		if err != nil {
			return err
		}
		q.Node = live.NodeOf(cmd.Context(), name.Namespace, name.Name)
	}
	f, err := a.load(cmd.Context(), q)
	if err != nil {
		return err
	}
	assignments, found := f.AssignmentsOf(name)
	if !found {
		return fmt.Errorf("found no pod %q in namespace %s: name its namespace with -n", name.Name, name.Namespace)
	}
	return emit(a, format, assignments, func(page *cluster.Page) { page.Pod(assignments) })
}
