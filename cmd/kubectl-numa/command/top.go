package command

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
	"github.com/numascout/numascout/internal/render/cluster"
	"github.com/numascout/numascout/kubelet/admission"
)

type topFlags struct {
	pod            workloadFlags
	format, sortBy *cli.Choice
	nodes          *selector
	by             string
	grouping       *fleet.Grouping
	numa, watch    bool
}

func (a *app) top() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show each node's use, largest pod and stranded capacity",
		Long: `Show each node's use, the largest pod that fits, and what is stranded.

CPUS and MEMORY are what the kubelet has pinned. LARGEST is a Guaranteed pod
that would be admitted: "4c 778Mi" is 4 CPUs and 778Mi. STRANDED is free, but
of no use to any pod with exclusive CPUs, or to the pod that you name. DATA says
whether the row can be trusted; -o wide gives the cause.`,
		Example: `  kubectl numa top --sort-by stranded
  kubectl numa top --numa -l pool=rt --watch
  kubectl numa top --by pool --cpu 3 --memory 1Gi`,
		Args: cobra.NoArgs,
	}
	t := topFlags{format: addFormat(cmd), nodes: addSelector(cmd), grouping: addGrouping(cmd)}
	t.sortBy = cli.AddChoice(cmd, "sort-by", "", "Sort by", "name", "cpu", "memory", "largest", "stranded", "findings")
	t.pod.add(cmd)
	cmd.Flags().BoolVar(&t.numa, "numa", false, "Show a row for each NUMA node")
	cmd.Flags().BoolVarP(&t.watch, "watch", "w", false, "Print again whenever the answer changes")
	cmd.Flags().StringVar(&t.by, "by", "", "Sum by `KEY`: pool, zone or a label; and mark nodes unlike their pool")
	completeKeys(cmd, "by")
	cmd.MarkFlagsMutuallyExclusive("by", "numa")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workload, err := a.optionalWorkload(&t.pod)
		if err != nil {
			return err
		}
		if t.watch {
			q := load.Query{NodeSelector: t.nodes.String()}.For(workload)
			return a.watch(cmd.Context(), t.format, q, func(f *fleet.Fleet) (string, error) {
				if workload != nil {
					a.create(f, workload)
				}
				f, err = t.nodes.apply(f)
				if err != nil {
					return "", err
				}
				return a.topView(f, &t, workload)
			})
		}
		f, err := a.loadFor(cmd, t.nodes, load.Query{}, workload)
		if err != nil {
			return err
		}
		text, err := a.topView(f, &t, workload)
		if err == nil {
			_, err = fmt.Fprint(a.Out, text)
		}
		return err
	}
	return cmd
}

func (a *app) topView(f *fleet.Fleet, t *topFlags, workload *fleet.Workload) (string, error) {
	if err := t.grouping.CheckLabels(f); err != nil {
		return "", err
	}
	if t.by != "" {
		top, err := f.TopBy(fleet.Key(t.by), workload, *t.grouping)
		if err != nil {
			return "", err
		}
		sortRows(top.Groups, t.sortBy.Value, func(g fleet.GroupSummary) fleet.Summary {
			return fleet.Summary{
				CPUs:     g.CPUs,
				Memory:   g.Memory,
				Findings: g.Findings,
				Headroom: &admission.Headroom{Largest: g.Largest, Stranded: g.Stranded},
			}
		})
		return formatted(a, t.format, top, func(page *cluster.Page) { page.TopByGroup(top) })
	}
	summarize := f.Top
	if t.numa {
		summarize = f.TopByNUMA
	}
	summaries := summarize(workload)
	sortRows(summaries, t.sortBy.Value, func(s fleet.Summary) fleet.Summary { return s })
	return formatted(a, t.format, nodeList[fleet.Summary]{summaries}, func(page *cluster.Page) {
		if t.numa {
			page.TopByNUMA(summaries)
		} else {
			page.Top(summaries)
		}
	})
}

func sortRows[T any](rows []T, column string, summary func(T) fleet.Summary) {
	slices.SortStableFunc(rows, func(x, y T) int {
		return cmp.Compare(sortKey(summary(y), column), sortKey(summary(x), column))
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
