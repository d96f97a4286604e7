package command

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/fleet"
	"github.com/numascout/numascout/fleet/source"
	"github.com/numascout/numascout/render/cluster"
)

type topFlags struct {
	pod            workloadFlags
	format, sortBy *choice
	nodes          *selector
	numa, watch    bool
}

func (a *app) top() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show each node's use, the largest pod that fits, and what is stranded",
		Long: `Show each node's use, the largest pod that fits, and what is stranded.

CPUS and MEMORY are what the kubelet has pinned. LARGEST is a Guaranteed pod
that would be admitted: "4c 778Mi" is 4 CPUs and 778Mi. STRANDED is free, but
of no use to any pod with exclusive CPUs, or to the pod that you name. DATA says
whether the row can be trusted; -o wide gives the cause.`,
		Example: `  kubectl numa top --sort-by stranded
  kubectl numa top --numa -l pool=rt --watch
  kubectl numa top --cpu 3 --memory 1Gi`,
		Args: cobra.NoArgs,
	}
	t := topFlags{format: addFormat(cmd), nodes: addSelector(cmd)}
	t.sortBy = addChoice(cmd, "sort-by", "", "Sort by", "name", "cpu", "memory", "largest", "stranded", "findings")
	t.pod.add(cmd)
	cmd.Flags().BoolVar(&t.numa, "numa", false, "Show a row for each NUMA node")
	cmd.Flags().BoolVarP(&t.watch, "watch", "w", false, "Print again whenever the answer changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var workload *fleet.Workload
		if t.pod.given() {
			w, err := a.workload(&t.pod)
			if workload = &w; err != nil {
				return err
			}
		}
		view := func(f *fleet.Fleet) (string, error) { return a.topView(f, &t, workload) }
		if t.watch {
			return a.watch(cmd.Context(), t.format, view)
		}
		f, err := a.load(cmd.Context(), source.Query{})
		if err != nil {
			return err
		}
		text, err := view(f)
		if err == nil {
			_, err = fmt.Fprint(a.Out, text)
		}
		return err
	}
	return cmd
}

func (a *app) topView(f *fleet.Fleet, t *topFlags, workload *fleet.Workload) (string, error) {
	f, err := t.nodes.apply(f)
	if err != nil {
		return "", err
	}
	summaries := f.Top(workload)
	slices.SortStableFunc(summaries, func(x, y fleet.Summary) int {
		return cmp.Compare(sortKey(y, t.sortBy.value), sortKey(x, t.sortBy.value))
	})
	return formatted(a, t.format, nodeList[fleet.Summary]{summaries}, func(page *cluster.Page) {
		if t.numa {
			page.TopByNUMA(summaries)
		} else {
			page.Top(summaries)
		}
	})
}

// sortKey is highest for the row that goes first. Rows start in order of name.
func sortKey(s fleet.Summary, column string) float64 {
	switch {
	case column == "cpu":
		return s.CPUs.Share()
	case column == "memory":
		return s.Memory.Share()
	case column == "findings":
		return float64(s.Findings)
	case column == "largest" && s.Headroom != nil:
		return float64(s.Headroom.Largest.CPUs)
	case column == "stranded" && s.Headroom != nil:
		return float64(s.Headroom.Stranded.CPUs)
	}
	return -1
}
