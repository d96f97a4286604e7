package command

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/render/cluster"
	"github.com/numascout/numascout/kubelet/admission"
)

// nodeList is the JSON of the commands that answer for each node.
type nodeList[T any] struct {
	Nodes []T `json:"nodes"`
}

func (a *app) fit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit (-f FILE | --cpu CPUS --memory SIZE)",
		Short: "Predict which nodes admit a pod, and how many replicas each takes",
		Long: `Predict each node's verdict on a pod, and how many replicas it takes.

The exit status is 0 if each workload is admitted by at least one node.`,
		Example: `  kubectl numa fit -f deployment.yaml
  helm template ./chart | kubectl numa fit -f -
  kubectl numa fit --cpu 8 --memory 16Gi --device nvidia.com/gpu=1`,
		Args: cobra.NoArgs,
	}
	var pod workloadFlags
	pod.add(cmd)
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workloads, err := a.workloads(&pod)
		if err != nil {
			return err
		}
		f, err := a.loadFor(cmd, nodes, load.Query{}, workloads...)
		if err != nil {
			return err
		}
		fits := make([][]fleet.NodeFit, len(workloads))
		allFit := len(a.manifest.Opaque) == 0
		for i, w := range workloads {
			fits[i] = f.Fit(*w)
			admits := func(fit fleet.NodeFit) bool { return fit.Outcome == admission.Admit }
			allFit = allFit && w.Forbidden == "" && slices.ContainsFunc(fits[i], admits)
		}
		a.answer(allFit)
		return emit(a, format, nodeList[fleet.NodeFit]{slices.Concat(fits...)}, func(page *cluster.Page) {
			for i, w := range workloads {
				page.Fit(*w, fits[i])
				page.RefusalRisks(f.RefusalRisks(*w, fits[i]))
			}
			for _, name := range a.manifest.Opaque {
				page.Say("%s.", fleet.OpaqueRemark(name))
			}
		})
	}
	return cmd
}
