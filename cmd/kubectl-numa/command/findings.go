package command

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/render/cluster"
)

func (a *app) findings() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings",
		Short: "List where kernel, kubelet and intent differ, worst first",
		Example: `  kubectl numa findings
  kubectl numa findings -n shop -l pool=rt`,
		Args: cobra.NoArgs,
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
		f, err := a.loadFor(cmd, nodes, load.Query{})
		if err != nil {
			return err
		}
		namespace := *a.kube.Namespace
		if *everywhere {
			namespace = ""
		}
		audit := f.Audit(namespace)
		return emit(a, format, audit, func(page *cluster.Page) { page.Audit(audit) })
	}
	return cmd
}
