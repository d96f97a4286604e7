package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/internal/words"
)

type podsFlags struct {
	labels, fields       string
	everywhere, problems bool
}

func (a *app) pods() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pods [NAME... | KIND/NAME]",
		Aliases: []string{"pod", "po"},
		Short:   "Show whether each pod is pinned and aligned, and if not, why not",
		Long: `Show whether each pod is pinned and aligned, and if not, why not.

CPUS is the pod's exclusive CPUs. FINDING is its worst finding. PROTECTED says
whether its scheduler keeps it from the nodes whose kubelet would refuse it.

A pod has a problem if it is refused, pending, misaligned or not known, if it
asks for whole CPUs and is not pinned, if its resize is stuck, or if an error or
a warning concerns it. With --problems, the exit status is 1 if any pod has one.`,
		Example: `  kubectl numa pods -n shop
  kubectl numa pods -A --problems
  kubectl numa pods deploy/web -o wide --sort-by .node
  kubectl numa pods -l app=db -o custom-columns=NAME:.metadata.name,CPUS:.cpus`,
		ValidArgsFunction: a.completePods,
	}
	var flags podsFlags
	cmd.Flags().BoolVarP(&flags.everywhere, "all-namespaces", "A", false, "List the pods of every namespace")
	cmd.Flags().StringVarP(&flags.labels, "selector", "l", "", "Take only the pods with these labels, such as app=db")
	cmd.Flags().StringVar(&flags.fields, "field-selector", "", "Take only the pods with these fields, such as spec.nodeName=node-1")
	cmd.Flags().BoolVar(&flags.problems, "problems", false, "List only the pods that have a problem")
	completeFlag(cmd, "field-selector", completePodFields)
	output := addPodsOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selection, err := flags.selection(a.namespace(), args)
		if err != nil {
			return err
		}
		if err := output.prepare(); err != nil {
			return err
		}
		selected, err := a.judgePods(cmd.Context(), selection)
		if err != nil {
			return err
		}
		shown := selected
		if flags.problems {
			shown = pods.WithProblems(selected)
			a.answer(len(shown) == 0)
		}
		missing := missingPods(selection, selected)
		if len(selected) == 0 && missing != nil {
			return missing
		}
		if err := a.printPods(output, shown, selection); err != nil {
			return err
		}
		if output.isTable() {
			a.sumUpPods(selection, selected, flags.problems)
		}
		return missing
	}
	return cmd
}

func (f *podsFlags) selection(namespace string, args []string) (*cluster.PodSelection, error) {
	switch {
	case len(args) > 0 && f.everywhere:
		return nil, errors.New("a name is looked up in one namespace: give -n in place of -A")
	case len(args) > 0 && f.labels+f.fields != "":
		return nil, errors.New("give either names or selectors")
	case f.everywhere:
		namespace = ""
	}
	selection := &cluster.PodSelection{Namespace: namespace}
	var err error
	if selection.Labels, err = labels.Parse(f.labels); err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	if selection.Fields, err = cluster.ParsePodFields(f.fields); err != nil {
		return nil, fmt.Errorf("--field-selector: %w", err)
	}
	for _, arg := range args {
		t, err := parseTarget([]string{arg}, kindPod)
		switch {
		case err != nil:
			return nil, err
		case t.kind == kindPod:
			selection.Names = append(selection.Names, t.name)
		case t.kind == kindNode:
			return nil, fmt.Errorf("for a node's pods, give -A --field-selector spec.nodeName=%s", t.name)
		case len(args) > 1:
			return nil, errors.New("give either the names of pods, or one workload")
		default:
			selection.Owner = t.String()
		}
	}
	return selection, nil
}

// loadForPods reads what it takes to judge the selected pods.
func (a *app) loadForPods(ctx context.Context, selection *cluster.PodSelection) (*planner.Cluster, error) {
	c, err := a.read(ctx, load.Query{Pods: selection})
	if err != nil {
		return nil, err
	}
	for _, note := range c.Notes {
		a.note("Note: %s.", note)
	}
	if c.Lacks(cluster.PartCNRs) {
		a.note("Note: you may not list %s, which say what is pinned. The ClusterRole numascout-viewer allows it.", cluster.PartCNRs)
	}
	return a.prepare(c), nil
}

// judgePods fails if the pods could not be read, so that an empty answer always means that there are none.
func (a *app) judgePods(ctx context.Context, selection *cluster.PodSelection) ([]*pods.Pod, error) {
	c, err := a.loadForPods(ctx, selection)
	if err != nil {
		return nil, err
	}
	if !c.Source.HasPodsOf(selection.Namespace) {
		return nil, a.podsUnreadable(selection.Namespace)
	}
	selected := pods.Selected(c)
	var warnings planner.Listings
	warned := map[string]bool{}
	for _, pod := range selected {
		if pod.Warning != "" && !warned[pod.Node] {
			warned[pod.Node] = true
			warnings.Add(pod.Warning, pod.Node)
		}
	}
	for _, warning := range warnings {
		a.note("Warning: %s: %s.", words.FirstFew(warning.Nodes, query.ShortList), warning.Remark)
	}
	return selected, nil
}

func (a *app) podsUnreadable(namespace string) error {
	switch {
	case a.from != nil:
		return fmt.Errorf("the input lacks the pods %s: add the output of kubectl get pods -A -o json with another --from", in(namespace))
	case namespace == "":
		return errors.New("you may not list the pods of all namespaces: name one with -n, or ask for the ClusterRole numascout-viewer")
	default:
		return fmt.Errorf("you may not list the pods %s: name another with -n, or ask for the ClusterRole numascout-viewer", in(namespace))
	}
}

// in takes the empty namespace for all.
func in(namespace string) string {
	if namespace == "" {
		return "in the cluster"
	}
	return "in namespace " + namespace
}

// missingPods returns an error if something that was asked for by name is not among the selected pods.
func missingPods(selection *cluster.PodSelection, selected []*pods.Pod) error {
	if selection.Owner != "" && len(selected) == 0 {
		return noPodOfWorkload(selection.Owner, selection.Namespace)
	}
	missing := slices.DeleteFunc(slices.Clone(selection.Names), func(name string) bool {
		return slices.ContainsFunc(selected, func(pod *pods.Pod) bool { return pod.Metadata.Name == name })
	})
	if len(missing) == 0 {
		return nil
	}
	return podNotFound(selection.Namespace, words.FirstFew(missing, query.ShortList))
}

func noPodOfWorkload(workload, namespace string) error {
	const advice = "check the kind, the name and -n, and whether its events say that pods cannot be created"
	return fmt.Errorf("found no pod of %s %s: %s", workload, in(namespace), advice)
}

func podNotFound(namespace, name string) error {
	return fmt.Errorf("found no pod %s %s: it may have been deleted, or be in another namespace (-n)", name, in(namespace))
}

// sumUpPods writes to standard error, so that the table has nothing but rows.
func (a *app) sumUpPods(selection *cluster.PodSelection, selected []*pods.Pod, onlyProblems bool) {
	problems := pods.WithProblems(selected)
	switch {
	case len(selected) == 0 && selection.HasSelectors():
		a.note("No pod %s matches the selectors.", in(selection.Namespace))
	case len(selected) == 0:
		a.note("Found no pods %s.", in(selection.Namespace))
	case len(problems) == 0 && onlyProblems:
		a.note("Checked %s, and found no problem.", words.Count(len(selected), "pod"))
	case len(problems) > 0:
		step := query.DescribePod(problems[0].Name())
		a.note("Checked %s, and found %d with a problem.", words.Count(len(selected), "pod"), len(problems))
		a.note("%s: %s", step.Purpose, step.Command)
	}
}

// completePods offers the namespace's pods that have not been named yet and, as the first argument, its workloads.
func (a *app) completePods(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(podsOnly(), func(c *cluster.Cluster) (names []string) {
		namespace := a.namespace()
		for pod := range c.Pods {
			if pod.Ref.Namespace == namespace && !slices.Contains(args, pod.Ref.Name) {
				names = append(names, pod.Ref.Name)
			}
		}
		if len(args) == 0 {
			names = append(names, workloadsIn(c, namespace, typed)...)
		}
		return names
	})(cmd, args, typed)
}

// workloadsIn spells each workload's kind as the user has typed it, since a shell drops what does not start with that.
func workloadsIn(c *cluster.Cluster, namespace, typed string) (names []string) {
	typedKind, _, hasKind := strings.Cut(typed, "/")
	for pod := range c.Pods {
		if pod.Ref.Namespace != namespace || pod.IsMirror() {
			continue
		}
		for _, owner := range pod.Owners {
			if kind, name, _ := strings.Cut(owner, "/"); hasKind && kind == kindOf(typedKind) {
				owner = typedKind + "/" + name
			}
			names = append(names, owner)
		}
	}
	return names
}

func completePodFields(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, field := range cluster.SelectablePodFields() {
		names = append(names, field+"=")
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
