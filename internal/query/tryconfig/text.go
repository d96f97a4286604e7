package tryconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answers.
type page struct{ *query.Page }

// maxGroups is how many groups of nodes are printed before the rest are counted.
const maxGroups = 8

const (
	fewerNodesHelp    = "With fewer nodes, chosen by -l, more orders are tried on each."
	roomOfRefusedPods = "Where a pod is refused, its room counts as free."
)

// Print prints the answer for people.
func (a Answer) Print(to *query.Page) {
	p := page{to}
	if a.Whole {
		p.Say("With the file in place of each kubelet's own:")
	} else {
		p.Say("With the file's fields laid over each kubelet's configuration:")
	}
	shown := firstFew(p, a.Groups)
	for _, group := range shown {
		p.Gap()
		p.group(group)
	}
	p.Gap()
	p.moreAnswers(len(a.Groups) - len(shown))
	for _, fit := range a.Fits {
		p.Say("Room for pods of %s: %s now, %s then.", cmp.Or(fit.Workload, "that size"), fit.Now, fit.Then)
	}
	if len(a.Fits) > 0 && slices.ContainsFunc(a.Groups, func(g Group) bool { return g.Verdict == RefusesPods }) {
		p.Say(roomOfRefusedPods)
	}
	if len(a.TypeChecked) > 0 {
		p.Say("Only the types of these fields were checked: %s.", p.Names(a.TypeChecked, query.ShortList))
	}
	p.Listings("Warning", a.Warnings)
	p.unchecked(a.Unchecked)
	p.verdict(a)
}

func firstFew[T any](p page, all []T) []T {
	if p.Wide {
		return all
	}
	return all[:min(len(all), maxGroups)]
}

func (p page) moreAnswers(count int) {
	if count > 0 {
		p.Say("And %s: -o wide lists all.", words.Count(count, "more group"))
	}
}

func (p page) unchecked(all []kinds.Unchecked) {
	p.Unchecked(planner.Verdict{Outcome: planner.NotKnown, Unchecked: all})
}

func (p page) verdict(a Answer) {
	counts, all := map[Verdict]int{}, 0
	for _, group := range a.Groups {
		counts[group.Verdict] += len(group.Nodes)
		all += len(group.Nodes)
	}
	share := fmt.Sprintf("%d of %s", counts[a.Verdict], words.Count(all, "node"))
	switch {
	case a.Verdict == DoesNotStart:
		p.SayStyled(render.Red, "Not safe: the kubelet would not start on %s.", share)
	case a.Verdict == RefusesPods:
		p.SayStyled(render.Red, "Not safe: a pod can be refused on %s.", share)
	case a.Verdict == Safe:
		p.SayStyled(render.Green, "Safe: every kubelet would start, and no pod would be refused in any order.")
	case counts[Unknown] > 0:
		p.SayStyled(render.Yellow, "Not known to be safe: the answer is not known on %s.", share)
	default:
		p.SayStyled(render.Yellow, "Not known to be safe, for what was not checked.")
	}
}

func (p page) group(g Group) {
	names := make([]string, len(g.Nodes))
	for i, node := range g.Nodes {
		names[i] = node.Name
	}
	heading := func(style render.Style, text string) {
		p.SayStyled(style, "%s: %s", text, p.Names(names, query.ShortList))
	}
	switch {
	case g.Verdict == DoesNotStart:
		heading(render.Red, "Does not start")
	case g.Verdict == RefusesPods:
		heading(render.Red, "Starts, and can refuse a pod")
	case g.Verdict == Safe:
		heading(render.Green, "Starts, and admits every pod")
	case g.Needs != nil:
		heading(render.Yellow, "Starts, and is not known to admit every pod")
	case g.StartErrors != nil:
		heading(render.Yellow, "Not known to start")
	default:
		heading(render.Yellow, "Not known")
		p.line("Cause: %s.", g.Cause)
	}
	p.startErrors(g)
	if g.Needs != nil {
		p.needs(g)
		p.allocatable(g.Nodes)
		p.pods(g.Nodes)
	}
}

func (p page) line(format string, args ...any) {
	p.Indented(2, render.Plain, fmt.Sprintf(format, args...))
}

func (p page) startErrors(g Group) {
	for _, e := range firstFew(p, g.StartErrors) {
		p.line("Expected %s; seen %s.", e.Expected, e.Seen)
		if e.Fix != nil {
			p.Indented(4, render.Green, "Fix: "+e.Fix.String())
		}
	}
	if more := len(g.StartErrors) - len(firstFew(p, g.StartErrors)); more > 0 {
		p.line("And %s: -o wide lists all.", words.Count(more, "more error"))
	}
	if g.Mended {
		p.line("It starts once that is mended. Then ask again, to see what becomes of the pods.")
	}
}

func (p page) needs(g Group) {
	needs := g.Needs
	switch {
	case !needs.Drain:
		p.line("Needs: a restart of the kubelet alone. The running pods stay as they are.")
		return
	case len(needs.Delete) == 0:
		p.line("Needs: a drain, and a restart of the kubelet. No checkpoint has to go.")
	default:
		p.line("Needs: a drain, and %s deleted while the kubelet is stopped.", admission.JoinWords(needs.Delete))
	}
	p.Indented(4, render.Plain, "Because "+admission.JoinWords(needs.Causes)+".")
	var staying []string
	for _, node := range g.Nodes {
		for _, pod := range node.Pods {
			if pod.Stays && (pod.Now.CPUs || pod.Now.Memory || pod.Then.CPUs || pod.Then.Memory) {
				staying = append(staying, pod.Pod.String())
			}
		}
	}
	if staying != nil && len(needs.Delete) > 0 {
		p.Indented(4, render.Plain, "Afterwards restart the pinned pods that a drain leaves: "+p.Names(staying, query.ShortList)+".")
	}
}

// allocatable names CPUs and memory, and whatever else changes.
func (p page) allocatable(nodes []Node) {
	shown := map[corev1.ResourceName]bool{}
	for _, node := range nodes {
		for name, amount := range node.AllocatableThen {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory && !amount.Equal(node.AllocatableNow[name]) {
				shown[name] = true
			}
		}
	}
	var parts []string
	for _, name := range append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, slices.Sorted(maps.Keys(shown))...) {
		now := rangeOf(nodes, name, func(node Node) corev1.ResourceList { return node.AllocatableNow })
		then := rangeOf(nodes, name, func(node Node) corev1.ResourceList { return node.AllocatableThen })
		part := fmt.Sprint(name, " ", then)
		if now != then {
			part += " (now " + now + ")"
		} else if difference := differenceOf(nodes, name); difference != "" {
			part += " (" + difference + " than now)"
		}
		parts = append(parts, part)
	}
	p.line("Allocatable: %s.", strings.Join(parts, ", "))
}

// rangeOf spells the least and the most that the nodes have.
func rangeOf(nodes []Node, name corev1.ResourceName, listOf func(Node) corev1.ResourceList) string {
	amounts := make([]int64, len(nodes))
	for i, node := range nodes {
		amounts[i] = amountIn(listOf(node), name)
	}
	return strings.Join(slices.Compact([]string{spell(name, slices.Min(amounts)), spell(name, slices.Max(amounts))}), " to ")
}

// differenceOf spells the largest change, for one that rounding hides. It is empty if there is none.
func differenceOf(nodes []Node, name corev1.ResourceName) string {
	gains := make([]int64, len(nodes))
	for i, node := range nodes {
		gains[i] = amountIn(node.AllocatableThen, name) - amountIn(node.AllocatableNow, name)
	}
	least, most := slices.Min(gains), slices.Max(gains)
	bound := ""
	if least != most {
		bound = "up to "
	}
	switch {
	case least < 0:
		return bound + spell(name, -least) + " less"
	case most > 0:
		return bound + spell(name, most) + " more"
	default:
		return ""
	}
}

// amountIn has CPUs in thousandths.
func amountIn(list corev1.ResourceList, name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return kubelet.MilliValue(list[name])
	}
	return kubelet.Value(list[name])
}

func spell(name corev1.ResourceName, amount int64) string {
	switch resource := kubelet.Resource(name); resource {
	case kubelet.CPU:
		return query.Cores(amount)
	case kubelet.EphemeralStorage:
		return render.Bytes(amount)
	default:
		return render.Amount(resource, amount)
	}
}

// fate is a heading under which pods are listed. Those of a lower rank come first.
type fate struct {
	rank  int
	style render.Style
	words string
}

func fateOf(pod Pod) fate {
	wasAligned := pod.Now.Aligned != nil && *pod.Now.Aligned
	isMisaligned := pod.Then.Aligned != nil && !*pod.Then.Aligned
	switch {
	case pod.Outcome == admission.Reject && len(pod.After) == 0:
		return fate{0, render.Red, "Refused even on the empty node (" + pod.Reason + ")"}
	case pod.Outcome == admission.Reject:
		return fate{1, render.Red, "Refused in some order (" + pod.Reason + ")"}
	case pod.Outcome == admission.Unknown:
		return fate{2, render.Yellow, "Not known, since " + pod.Reason}
	case pod.Now.CPUs && !pod.Then.CPUs:
		return fate{3, render.Yellow, "No longer pinned"}
	case pod.Now.Memory && !pod.Then.Memory && !pod.Then.CPUs:
		return fate{3, render.Yellow, "Memory no longer pinned"}
	case isMisaligned && wasAligned:
		return fate{4, render.Yellow, "No longer aligned in every order"}
	case isMisaligned && pod.Then.CPUs:
		return fate{5, render.Yellow, "Pinned, but not aligned in every order"}
	case isMisaligned:
		return fate{5, render.Yellow, "Not aligned in every order"}
	case pod.Now.Memory && !pod.Then.Memory:
		return fate{4, render.Yellow, "CPUs pinned, memory no longer"}
	case pod.Then.Aligned != nil:
		return fate{7, render.Green, "Pinned and aligned"}
	case pod.Then.CPUs && !pod.Then.Memory:
		return fate{8, render.Plain, "CPUs pinned, memory not"}
	case pod.Then.CPUs && pod.UsesDRA:
		return fate{6, render.Plain, "Pinned, with devices that DRA chooses"}
	case pod.Then.CPUs:
		return fate{6, render.Plain, "Pinned, but not known to be aligned"}
	case pod.Then.Memory:
		return fate{9, render.Plain, "Memory pinned, CPUs shared"}
	default:
		return fate{10, render.Plain, "Not pinned"}
	}
}

func (p page) pods(nodes []Node) {
	names, examples := map[fate][]string{}, map[fate]string{}
	others := 0
	for _, node := range nodes {
		others += node.OtherPods
		for _, pod := range node.Pods {
			f := fateOf(pod)
			names[f] = append(names[f], pod.Pod.String())
			if examples[f] == "" && pod.Outcome == admission.Reject && len(pod.After) > 0 {
				examples[f] = fmt.Sprintf("On %s, %s is refused after %s.", node.Name, pod.Pod, p.order(pod.After))
			}
		}
	}
	if len(names)+others == 0 {
		p.line("No pod runs there.")
		return
	}
	p.line("The pods, if they came back in any order:")
	inOrder := func(a, b fate) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.words, b.words)) }
	for _, f := range slices.SortedFunc(maps.Keys(names), inOrder) {
		p.Indented(4, f.style, fmt.Sprintf("%s: %s.", f.words, p.Names(names[f], query.ShortList)))
		if examples[f] != "" {
			p.Indented(6, render.Plain, examples[f])
		}
		if strings.HasSuffix(f.words, admission.TooManyOrders) && len(nodes) > 1 {
			p.Indented(6, render.Plain, fewerNodesHelp)
		}
	}
	if others > 0 {
		p.Indented(4, render.Plain, fmt.Sprintf("Not pinned, as now: %s.", words.Count(others, "pod")))
	}
}

func (p page) order(events []Event) string {
	var steps []string
	for _, event := range events {
		if event.Starts {
			steps = append(steps, "the start of "+event.Pod.String())
		} else {
			steps = append(steps, event.Pod.String())
		}
	}
	return p.Names(steps, 2*query.ShortList)
}
