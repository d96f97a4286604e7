package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/internal/workload"
)

type topFlags struct {
	pod            workloadFlags
	format, sortBy *cli.Choice
	nodes          *selector
	by             string
	grouping       *cluster.Grouping
	numa, watch    bool
}

func (a *app) top() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show each node's use, largest pod and stranded capacity",
		Long: `Show each node's use, the largest pod that fits, and what is stranded.

CPUS and MEMORY are what the kubelet has pinned. LARGEST is a Guaranteed pod
that would be admitted: "4c 778Mi" is 4 CPUs and 778Mi. STRANDED is free, but
of no use to any pod with exclusive CPUs, or to the pod that you name. ERR and
WARN count the findings that are errors and warnings. DATA says whether the row
can be trusted; -o wide gives the cause.`,
		Example: `  kubectl numa top --sort-by errors
  kubectl numa top --numa -l pool=rt --watch
  kubectl numa top --by pool --cpu 3 --memory 1Gi`,
		Args: cli.Arguments(0, 0, "choose nodes with -l, or use kubectl numa describe NODE or kubectl numa pods"),
	}
	t := topFlags{format: addFormat(cmd), nodes: addSelector(cmd), grouping: addGrouping(cmd)}
	t.sortBy = cli.AddChoice(cmd, "sort-by", "", "Sort by", top.Columns()...)
	a.addWorkload(cmd, &t.pod)
	cmd.Flags().BoolVar(&t.numa, "numa", false, "Show a row for each NUMA node")
	cmd.Flags().BoolVarP(&t.watch, "watch", "w", false, "Print again whenever the answer changes")
	cmd.Flags().StringVar(&t.by, "by", "", "Sum by `KEY`: pool, zone or a label; and mark nodes unlike their pool")
	completeKeys(cmd, "by")
	cmd.MarkFlagsMutuallyExclusive("by", "numa")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := a.optionalWorkload(&t.pod)
		if err != nil {
			return err
		}
		if t.watch {
			return a.watchTop(cmd.Context(), &t, w)
		}
		c, err := a.loadFor(cmd, t.nodes, t.query(), w)
		if err != nil {
			return err
		}
		result, err := t.ask(c, w)
		if err != nil {
			return err
		}
		a.warnOfUnchecked(w)
		return a.emit(t.format, result)
	}
	return cmd
}

func (a *app) watchTop(ctx context.Context, t *topFlags, w *workload.Workload) error {
	workloads := a.inNamespace(w)
	isFirst := true
	q := t.query().For(workloads...)
	return a.watch(ctx, t.format, q, func(read *cluster.Cluster) (string, error) {
		c := a.prepare(read)
		// A dry run for each frame would be a request every second.
		if isFirst {
			if err := a.complete(ctx, c, workloads); err != nil {
				return "", err
			}
			a.warnOfUnchecked(w)
		}
		isFirst = false
		c, err := t.nodes.apply(c)
		if err != nil {
			return "", err
		}
		result, err := t.ask(c, w)
		if err != nil {
			return "", err
		}
		return a.format(t.format, result)
	})
}

// query leaves out DRA's devices where the nodes are summed up, since those are not shown then.
func (t *topFlags) query() load.Query {
	q := load.Query{NodeSelector: t.nodes.String()}
	if t.by == "" {
		q.Parts = []cluster.Part{cluster.PartDeviceClasses}
	}
	return q
}

func (t *topFlags) ask(c *planner.Cluster, w *workload.Workload) (answer, error) {
	if err := t.grouping.CheckLabels(c.ClusterNodes()); err != nil {
		return nil, err
	}
	if t.by != "" {
		groups, err := top.ByGroup(c, cluster.Key(t.by), w, *t.grouping)
		groups.Sort(t.sortBy.Value)
		return groups, err
	}
	summarize := top.ByNode
	if t.numa {
		summarize = top.ByNUMA
	}
	rows := summarize(c, w)
	top.Sort(rows, t.sortBy.Value)
	return top.Nodes{Nodes: rows, ByNUMA: t.numa}, nil
}
