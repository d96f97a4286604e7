package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/kubelet/configchange"
)

func (a *app) tryConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try-config [FILE]",
		Short: "Tell what a kubelet configuration would do, before rolling it out",
		Long: `Tell what a kubelet configuration would do, before rolling it out.
FILE is a KubeletConfiguration, whole or only the fields that change, or a
ConfigMap that holds one. For each node it says whether the kubelet would start,
what the change needs, and what would become of the pods if they came back in
any order. With no FILE it compares the topology policies, and prints a
configuration for the best.
It changes nothing. The exit status is 0 only if every kubelet would start and
no pod would be refused.`,
		Example: `  kubectl numa try-config -l pool=rt
  kubectl numa try-config pinning.yaml -l pool=rt
  kubectl numa try-config pinning.yaml -f deployment.yaml`,
		Args: cli.Arguments(0, 1, "name one KubeletConfiguration, and choose nodes with -l"),
	}
	var pod workloadFlags
	a.addWorkload(cmd, &pod)
	a.addAccept(cmd)
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	whole := cmd.Flags().Bool("whole", false, "FILE replaces the kubelet's own file (default: if it sets authentication)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var change configchange.Change
		switch {
		case len(args) > 0 && cmd.Flags().Changed("whole"):
			change, err = a.readConfig(args[0], whole)
		case len(args) > 0:
			change, err = a.readConfig(args[0], nil)
		case cmd.Flags().Changed("whole"):
			err = errors.New("--whole is about a FILE: name one")
		}
		question := tryconfig.Question{Accepted: a.accepted}
		if err == nil && (pod.files != nil || pod.name != "" || pod.sized()) {
			question.Workloads, err = a.workloads(&pod)
			if err != nil && len(args) == 0 && pod.files != nil {
				err = fmt.Errorf("%w\nHere -f names a workload. Give the kubelet's configuration without it: try-config FILE", err)
			}
		}
		if err != nil {
			return err
		}
		c, err := a.loadFor(cmd, nodes, load.Query{Templates: load.OfAllPods}, question.Workloads...)
		if err != nil {
			return err
		}
		for _, w := range question.Workloads {
			a.warnOfUnchecked(w)
		}
		if len(args) == 0 {
			comparison := tryconfig.Compare(c, question)
			a.answer(comparison.Verdict == tryconfig.Safe)
			return a.emit(format, comparison)
		}
		result := tryconfig.Ask(c, change, question)
		a.answer(result.Verdict == tryconfig.Safe)
		return a.emit(format, result)
	}
	return cmd
}
