package command

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/findings"
)

func (a *app) findings() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings",
		Short: "List where kernel, kubelet and intent differ, worst first",
		Example: `  kubectl numa findings
  kubectl numa findings -n shop -l pool=rt`,
		Args: cli.Arguments(0, 0, "choose nodes with -l or a namespace with -n, or ask describe about one node or pod"),
	}
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	everywhere := cmd.Flags().BoolP(
		"all-namespaces",
		"A",
		false,
		"Look in every namespace, which is the default without -n",
	)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.loadFor(cmd, nodes, load.Query{})
		if err != nil {
			return err
		}
		namespace := *a.kube.Namespace
		if *everywhere {
			namespace = ""
		}
		if namespace != "" && c.Source.HasPodsOf(namespace) && !hasPodIn(c.Source, namespace) {
			a.note("Note: there is no pod in namespace %s: check its spelling.", namespace)
		}
		audit := findings.Gather(c, namespace)
		return a.emit(format, audit)
	}
	return cmd
}

func hasPodIn(c *cluster.Cluster, namespace string) bool {
	for pod := range c.Pods {
		if pod.Ref.Namespace == namespace {
			return true
		}
	}
	return false
}
