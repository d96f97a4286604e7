// Package tryconfig says what a change of the kubelets' configuration would do, and compares the policies.
package tryconfig

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// Verdict is the answer for a node, or the worst of those for many.
type Verdict string

// The verdicts. Safe means that the kubelet starts, and that it refuses no pod in any order.
const (
	DoesNotStart Verdict = "DoesNotStart"
	RefusesPods  Verdict = "RefusesPods"
	Unknown      Verdict = "Unknown"
	Safe         Verdict = "Safe"
)

// compareVerdicts puts the worse first.
func compareVerdicts(a, b Verdict) int {
	order := []Verdict{DoesNotStart, RefusesPods, Unknown, Safe}
	return cmp.Compare(slices.Index(order, a), slices.Index(order, b))
}

// Question is what goes with a configuration, or with the comparison of the policies.
type Question struct {
	// Workloads are counted, now and after the change.
	Workloads []*workload.Workload
	// Accepted is the names of the unchecked things that the user answers for.
	Accepted []string
}

// Answer is what one configuration would do.
type Answer struct {
	Verdict Verdict `json:"verdict"`
	// Whole is set if the file was taken to replace the kubelet's own.
	Whole bool `json:"whole"`
	// Unchecked is what could change the verdict. TypeChecked is the file's fields of which only the type was checked.
	Unchecked   []kinds.Unchecked `json:"unchecked,omitempty"`
	TypeChecked []string          `json:"typeChecked,omitempty"`
	Warnings    planner.Listings  `json:"warnings,omitempty"`
	// Groups has the worst first.
	Groups []Group `json:"groups"`
	Fits   []Fit   `json:"fits,omitempty"`
}

// Group is the nodes that have the same verdict, for the same cause, and need the same steps.
type Group struct {
	Verdict Verdict `json:"verdict"`
	// Cause says why nothing is known of the nodes.
	Cause       string               `json:"cause,omitempty"`
	StartErrors []kubelet.StartError `json:"startErrors,omitempty"`
	// Mended is set if the kubelets start once the errors' fixes are made.
	Mended bool `json:"mended,omitempty"`
	// Needs is nil unless the kubelets start.
	Needs *kubelet.Needs `json:"needs,omitempty"`
	Nodes []Node         `json:"nodes"`
}

// Node has only a name unless its kubelet starts.
type Node struct {
	Name            string              `json:"name"`
	AllocatableNow  corev1.ResourceList `json:"allocatableNow,omitempty"`
	AllocatableThen corev1.ResourceList `json:"allocatableThen,omitempty"`
	// Pods leaves out those that are admitted and have nothing of their own, now and then. OtherPods counts them.
	Pods      []Pod `json:"pods,omitempty"`
	OtherPods int   `json:"otherPods,omitempty"`
}

// Pod is what becomes of a pod if the node's pods come back in any order.
type Pod struct {
	Pod kubelet.PodName `json:"pod"`
	// Outcome is Admit if that holds in every order, and Reject if an order was found that refuses the pod.
	Outcome admission.Outcome `json:"verdict"`
	// Reason is the kubelet's for Reject. For Unknown it says why that is not known.
	Reason string          `json:"reason,omitempty"`
	Now    planner.Pinning `json:"now"`
	// Then is aligned if that holds in every order, and not aligned if an order was found in which it may not be.
	Then planner.Pinning `json:"then"`
	// After is what comes before the pod in the order that was found.
	After []Event `json:"after,omitempty"`
	// Stays marks a DaemonSet's pod or a static one, which a drain leaves running.
	Stays bool `json:"stays,omitempty"`
	// UsesDRA is set for a pod with claims, whose devices the kubelet does not align.
	UsesDRA bool `json:"usesDRA,omitempty"`
}

// Event is the arrival of a pod or, with Starts, the end of its init containers.
type Event struct {
	Pod    kubelet.PodName `json:"pod"`
	Starts bool            `json:"starts,omitempty"`
}

// Fit is how many pods of a workload the nodes have room for, in place of those that it has.
type Fit struct {
	Workload string `json:"workload,omitempty"`
	Now      Count  `json:"now"`
	Then     Count  `json:"then"`
}

// Count is a number of pods. AtLeast is set if some node's room is not known.
type Count struct {
	Replicas int  `json:"replicas"`
	AtLeast  bool `json:"atLeast,omitempty"`
}

// Ask tries the change on each of the cluster's Nodes.
func Ask(c *planner.Cluster, change configchange.Change, q Question) Answer {
	kubelets := c.Kubelets()
	nodes := kubelets.Try(change)
	a := Answer{Whole: change.Whole, TypeChecked: change.TypeChecked, Groups: groupsOf(nodes), Warnings: warningsOf(nodes)}
	a.Unchecked = planner.NotAccepted(append(uncheckedOfFile(change), uncheckedOfNodes(nodes)...), q.Accepted)
	a.Verdict = a.Groups[0].Verdict
	if a.Verdict == Safe && len(a.Unchecked) > 0 {
		a.Verdict = Unknown
	}
	for i, then := range countThen(kubelets, nodes, q.Workloads) {
		a.Fits = append(a.Fits, Fit{Workload: q.Workloads[i].Name, Now: count(c, q.Workloads[i]), Then: then})
	}
	return a
}

func verdictOn(r *planner.Reconfigured) Verdict {
	hasOutcome := func(outcome admission.Outcome) bool {
		return slices.ContainsFunc(r.Pods, func(pod planner.PodFate) bool { return pod.Outcome == outcome })
	}
	switch {
	case r.Attempt != nil && slices.ContainsFunc(r.Errors, func(e kubelet.StartError) bool { return !e.Uncertain }):
		return DoesNotStart
	case hasOutcome(admission.Reject):
		return RefusesPods
	case !r.Starts() || hasOutcome(admission.Unknown):
		return Unknown
	default:
		return Safe
	}
}

func groupsOf(nodes []planner.Reconfigured) (groups []Group) {
	index := map[string]int{}
	for i := range nodes {
		r := &nodes[i]
		group := Group{Verdict: verdictOn(r), Cause: r.Unknown}
		if r.Starts() {
			group.Needs = &r.Needs
		} else if r.Attempt != nil && len(r.Errors) > 0 {
			group.StartErrors, group.Mended = r.Errors, r.Mended != nil
		}
		key := string(plainjson.Encode(group))
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, group)
		}
		groups[index[key]].Nodes = append(groups[index[key]].Nodes, nodeOf(r))
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(compareVerdicts(a.Verdict, b.Verdict), cmp.Compare(len(b.Nodes), len(a.Nodes)))
	})
	return groups
}

func nodeOf(r *planner.Reconfigured) Node {
	node := Node{Name: r.Node.Name}
	if !r.Starts() {
		return node
	}
	node.AllocatableNow, node.AllocatableThen = r.Node.Object.Status.Allocatable, r.Status.Allocatable
	for i := range r.Pods {
		fate := &r.Pods[i]
		pod := Pod{
			Pod: fate.Pod.Ref.PodName, Outcome: fate.Outcome, Reason: fate.Reason, Now: fate.Now,
			Then:  planner.Pinning{CPUs: fate.PinsCPUs, Memory: fate.PinsMemory, Aligned: fate.Aligned},
			Stays: fate.Pod.BelongsToItsNode(), UsesDRA: len(fate.Pod.Template.Spec.ResourceClaims) > 0,
		}
		if pod.Outcome == admission.Admit && pod.Now == (planner.Pinning{}) && pod.Then == (planner.Pinning{}) {
			node.OtherPods++
			continue
		}
		for _, event := range fate.Order {
			pod.After = append(pod.After, Event{r.Pods[event.Pod].Pod.Ref.PodName, event.Starts})
		}
		node.Pods = append(node.Pods, pod)
	}
	return node
}

// The names that --accept takes.
const (
	acceptIgnored   = "unknown-fields"
	acceptFlags     = "flags"
	acceptVersion   = "version"
	acceptCPUDriver = "cpu-driver"
	acceptHost      = "host"
)

func uncheckedOfFile(change configchange.Change) (unchecked []kinds.Unchecked) {
	for _, key := range change.Ignored {
		remark := fmt.Sprintf("the kubelet has no field %.80q, and would ignore it", key.Path)
		if key.Meant != "" {
			remark += ": write " + key.Meant
		}
		unchecked = append(unchecked, kinds.Unchecked{Name: acceptIgnored, Remark: remark})
	}
	return unchecked
}

func uncheckedOfNodes(nodes []planner.Reconfigured) (unchecked []kinds.Unchecked) {
	var hosts, flags, versions, drivers planner.Listings
	for i := range nodes {
		r := &nodes[i]
		if r.Attempt == nil {
			continue
		}
		if len(r.Unmodelled) > 0 {
			hosts.Add(remarkOnUnmodelled(r.Unmodelled), r.Node.Name)
		}
		if remark := remarkOnFlags(r); remark != "" {
			flags.Add(remark, r.Node.Name)
		}
		if r.IsNewerThanModelled() {
			versions.Add(fmt.Sprintf("the kubelet is newer than 1.%d, whose rules were used", kubelet.NewestMinor), r.Node.Name)
		}
		topology := &r.Node.CNR.Node
		turnsManagerOn := topology.Config.CPUManager != kubelet.ManagerOn &&
			kubelet.ManagerOf(r.Settings.CPUManagerPolicy) == kubelet.ManagerOn
		if turnsManagerOn && topology.DRA.HasCPUDriver {
			drivers.Add("a DRA driver gives out CPUs too, and the kubelet would not know which", r.Node.Name)
		}
	}
	add := func(name string, listings planner.Listings) {
		for _, listing := range listings {
			remark := "on " + words.FirstFew(listing.Nodes, query.ShortList) + ", " + listing.Remark
			unchecked = append(unchecked, kinds.Unchecked{Name: name, Remark: remark})
		}
	}
	add(acceptHost, hosts)
	add(acceptFlags, flags)
	add(acceptVersion, versions)
	add(acceptCPUDriver, drivers)
	return unchecked
}

func remarkOnUnmodelled(changed []kubelet.UnmodelledField) string {
	names := make([]string, len(changed))
	for i, unmodelled := range changed {
		names[i] = unmodelled.Field.String()
	}
	return "the file changes " + admission.JoinWords(names) + ", and only a start on the host can show whether that works"
}

func remarkOnFlags(r *planner.Reconfigured) string {
	switch {
	case len(r.Overridden) > 0:
		source := "a flag"
		if r.Change.Whole && len(r.Setup.FromDropIns) > 0 {
			source = "a flag or a drop-in"
		}
		return fmt.Sprintf("the kubelet does not take %s from its file, so the answer holds only once %s no longer overrides that",
			admission.JoinWords(query.Strings(r.Overridden)), source)
	case r.Setup.FlagsUnknown && r.Setup.FilesOnly:
		return "the agent cannot read the kubelet's /configz, and a flag may override the file: " +
			"list any such flags under kubeletFlags in the agent's configuration, and set kubeletFlags.complete"
	case r.Setup.FlagsUnknown:
		return "the agent cannot read the kubelet's files, so it cannot tell whether a flag overrides them: " +
			"set the chart's kubeletConfig and kubeletConfigDir"
	default:
		return ""
	}
}

func warningsOf(nodes []planner.Reconfigured) (warnings planner.Listings) {
	for i := range nodes {
		if caveat := nodes[i].Node.Caveat(); caveat != "" && nodes[i].Attempt != nil {
			warnings.Add(caveat, nodes[i].Node.Name)
		}
	}
	return warnings
}

func count(c *planner.Cluster, w *workload.Workload) Count {
	if len(c.Nodes) == 0 {
		return Count{}
	}
	room := c.Vacated(*w).Room(w)
	return Count{Replicas: room.Replicas(), AtLeast: !room.IsExact()}
}

func countThen(kubelets *planner.Kubelets, nodes []planner.Reconfigured, workloads []*workload.Workload) (counts []Count) {
	if len(workloads) == 0 {
		return nil
	}
	after := kubelets.After(nodes)
	lacksAnswer := slices.ContainsFunc(nodes, func(r planner.Reconfigured) bool { return !r.Starts() && verdictOn(&r) == Unknown })
	for _, w := range workloads {
		then := count(after, w)
		then.AtLeast = then.AtLeast || lacksAnswer
		counts = append(counts, then)
	}
	return counts
}

func (c Count) String() string {
	if c.AtLeast {
		return fmt.Sprint(c.Replicas, " or more")
	}
	return fmt.Sprint(c.Replicas)
}
