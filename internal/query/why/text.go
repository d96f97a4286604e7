package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answer.
type page struct {
	*query.Page
	// The pods of namespace go by their bare names.
	namespace string
}

// Print prints the answer for people.
func (a Answer) Print(to *query.Page) {
	p := page{to, a.question.Namespace}
	printFirstFew(p, a.Explanations, p.explanation, func(e Explanation) int { return len(e.Pods) })
	printFirstFew(p, a.Resizes, p.resize, func(r Resize) int { return len(r.Pods) })
	printFirstFew(p, a.Doomed, p.doomed, func(cluster.PodLocation) int { return 1 })
	if len(a.Explanations)+len(a.Resizes)+len(a.Doomed) == 0 {
		p.nothingStuck(a.question.Pods)
	}
	p.running(a.Running, len(a.question.Pods))
}

func (p page) doomed(at cluster.PodLocation) {
	p.SayStyled(render.Yellow, "%s is bound to %s, whose kubelet is about to refuse it. Ask again once it has.",
		p.who([]kubelet.PodName{at.Pod}), at.Node)
}

// printFirstFew counts the pods of the groups that it leaves out.
func printFirstFew[T any](p page, groups []T, printOne func(T), podsOf func(T) int) {
	pods := 0
	for i, group := range groups {
		if i < query.ShortList || p.Wide {
			printOne(group)
		} else {
			pods += podsOf(group)
		}
	}
	if pods > 0 {
		p.Gap()
		p.Say("And %s with other causes or on other nodes: -o wide lists all.", words.Count(pods, "more pod"))
	}
}

// who names the first of some pods, and counts the others.
func (p page) who(pods []kubelet.PodName) string {
	name := pods[0].String()
	if pods[0].Namespace == p.namespace {
		name = pods[0].Name
	}
	if len(pods) > 1 {
		return fmt.Sprintf("%s and %d more", name, len(pods)-1)
	}
	return name
}

// PrintAdvice prints what would let a new workload fit.
func (e *Explanation) PrintAdvice(to *query.Page) {
	p := page{Page: to}
	p.scale(*e)
	p.neverFits(*e)
	p.remedies(*e, "The nearest miss is "+e.Node+". ")
	p.DeviceShortage(e.Devices)
}

func (p page) neverFits(e Explanation) {
	if e.NeverFits != nil {
		p.SayStyled(render.Yellow, "It can never fit %s, even with no other pod there.", p.Names(e.NeverFits, query.ShortList))
	}
}

func (p page) scale(e Explanation) {
	s := e.Scale
	if s == nil {
		return
	}
	text := fmt.Sprintf("There is room for %s of %s: scale it to %d", words.Count(s.Fit, "replica"), s.Workload, s.Fit)
	if s.MaxUnavailable > 0 {
		text += fmt.Sprintf(" with maxUnavailable: %d and maxSurge: 0", s.MaxUnavailable)
	}
	if s.CPUs > 0 {
		text += ", or ask for " + words.Count(int(s.CPUs), "CPU")
		if e.Containers > 1 {
			text += fmt.Sprintf(" in container %q", s.Container)
		}
		text += fmt.Sprintf(" to make room for %d", s.Wanted)
	}
	p.Say("%s.", text)
}

// moves says where the pods that a remedy names would go.
func (p page) moves(e Explanation) {
	var moves []string
	for _, to := range e.Moves {
		if to.Node == e.Node {
			moves = append(moves, fmt.Sprintf("%s fits on this node again if it is recreated after this pod has started", to.Pod))
		} else {
			moves = append(moves, fmt.Sprintf("%s can move to %s", to.Pod, to.Node))
		}
	}
	at := slices.IndexFunc(e.Remedies, func(r admission.Remedy) bool { return r.Gone != nil })
	if moves != nil {
		p.Say("%s.", p.Names(moves, query.ShortList))
	} else if at >= 0 {
		gone := p.Names(query.Strings(e.Remedies[at].Gone), query.ShortList)
		p.SayStyled(render.Yellow, "But no other place was found for %s.", gone)
	}
}

func (p page) explanation(e Explanation) {
	p.Gap()
	is, was := " is", " was"
	if len(e.Pods) > 1 {
		is, was = " are", " were"
	}
	if e.Pending {
		p.whyPending(e, p.who(e.Pods)+is)
	} else {
		p.whyRejected(e, p.who(e.Pods)+was)
	}
	if e.Shortage != nil && (!e.Pending || e.Awaits == nil) {
		p.shortage(e.Shortage, e.Obstacles)
	}
	p.neverFits(e)
	p.rollout(e.Rollout)
	p.scale(e)
	p.remedies(e, "")
	p.DeviceShortage(e.Devices)
	p.Say("%s", p.fitsNow(e))
	if e.Devices != nil && e.Devices.MayWait {
		p.Say("But if its scheduler has requireLocalDevices, it waits until a node has local ones.")
	}
	if len(e.FitsByTotalsOn) > 0 && e.Awaits == nil {
		p.Say("An autoscaler will add no node for it, since by totals it fits on %s.", p.Names(e.FitsByTotalsOn, 1))
	}
	if e.Preventable {
		p.Say("Its scheduler does not look at NUMA nodes, so this can happen again. %s", query.UseOurScheduler(e.MayBeOptedIn))
	}
	p.Listings("Warning", e.Warnings)
}

func (p page) whyPending(e Explanation, subject string) {
	p.SayStyled(render.Bold, "%s pending.", subject)
	if e.Message != "" {
		p.Say("The scheduler says: %s", e.Message)
	}
	if len(e.Gates) > 0 {
		p.Say("No scheduler looks at it until its scheduling gates are removed: %s.", p.Names(e.Gates, query.ShortList))
	}
	for _, remark := range e.Unchecked {
		p.SayStyled(render.Yellow, "Warning: %s.", remark)
	}
	if len(e.FitsOn) >= len(e.Pods) || e.Awaits != nil {
		return
	}
	answers := slices.Clone(e.Answers)
	for i := range answers {
		if e.Shortage != nil && answers[i].Explanation == e.Verdict.Explanation {
			answers[i].Explanation = "" // it is told in full below
		}
	}
	p.Answers(answers, false, e.Waits)
	if e.Node != "" {
		p.SayParts(render.Plain, "The nearest miss is "+e.Node, policyAndScope(e)+".")
	}
}

func (p page) whyRejected(e Explanation, subject string) {
	p.SayParts(render.Bold, fmt.Sprintf("%s refused by %s: %s", subject, e.Node, e.Reason), policyAndScope(e))
	if e.Message != "" {
		p.Say("The kubelet says: %s", e.Message)
	}
	if e.Basis == BasisPresent && e.Verdict.Outcome != admission.Unknown {
		p.SayStyled(render.Yellow, "The state before the refusal is not on record, so this speaks of the present.")
	}
	switch v := e.Verdict; {
	case v.Outcome == admission.Unknown:
		p.SayStyled(render.Yellow, "The cause is not known: %s.", v.Explanation)
	case v.Outcome == admission.Admit:
		p.Say("The node would admit it now.")
	case v.Reason != e.Reason:
		p.Say("It would now be refused with %s.", v.Reason)
	}
	if e.Verdict.Outcome == admission.Reject && e.Shortage == nil {
		p.Say("%s", query.Sentence(e.Verdict.Explanation))
	}
}

func policyAndScope(e Explanation) string {
	switch e.Policy {
	case kubelet.PolicyUnknown:
		return ""
	case kubelet.PolicyNone:
		return "(policy none)"
	}
	return fmt.Sprintf("(%s, %s scope)", e.Policy, cmp.Or(e.Scope, "unknown"))
}

// remedies prints nothing, not even the start of its line, if there is none.
func (p page) remedies(e Explanation, start string) {
	var ways []string
	setting := ""
	for _, r := range e.Remedies {
		switch {
		case r.Requests != nil:
			ways = append(ways, describeRequests(r, e.Containers > 1))
		case len(r.Gone) == 1:
			ways = append(ways, fmt.Sprintf("once %s is gone", r.Gone[0]))
		case r.Gone != nil:
			ways = append(ways, fmt.Sprintf("once %s are gone", admission.JoinWords(query.Strings(r.Gone))))
		case r.Scope != "":
			ways = append(ways, fmt.Sprintf("under %s scope", r.Scope))
			setting = "topologyManagerScope: " + string(r.Scope)
		default:
			ways = append(ways, fmt.Sprintf("under the %s policy", r.Policy))
			setting = "topologyManagerPolicy: " + string(r.Policy)
		}
	}
	if ways == nil {
		return
	}
	p.Say("%sIt would fit %s.", start, strings.Join(ways, ", or "))
	p.moves(e)
	if setting != "" {
		p.NextStep(query.NextStep{
			Purpose: fmt.Sprintf("Before you change the kubelet, put %q in a file, and see what becomes of the other pods", setting),
			Command: "kubectl numa try-config FILE",
		})
	}
}

func describeRequests(r admission.Remedy, namesContainer bool) string {
	text := "with "
	if r.IsLarger {
		text = "with a larger request, of "
	}
	text += admission.DescribeAmounts(r.Requests)
	if namesContainer {
		text += fmt.Sprintf(" for container %q", r.Container)
	}
	return text
}

func (p page) fitsNow(e Explanation) string {
	switch {
	case len(e.FitsOn) > 0:
		return "It fits now on " + p.Names(e.FitsOn, 1) + "."
	case e.Awaits != nil:
		return fmt.Sprintf("It will fit on %s once what is terminating there has gone: %s.",
			e.Awaits.Node, p.Names(query.Strings(e.Awaits.Pods), query.ShortList))
	case e.UnknownOn > 0:
		first := e.Unknown[0]
		return fmt.Sprintf("It is not known to fit now on any node (%d unknown). On %s, %s.",
			e.UnknownOn, p.Names(first.Nodes, 1), first.Remark)
	}
	return "It fits now on no node."
}

// nothingStuck is the answer for pods that need no explanation.
func (p page) nothingStuck(pods []*cluster.Pod) {
	switch {
	case len(pods) == 0 && p.namespace != "":
		p.Say("There is no pod in namespace %s: name another with -n, or use -A.", p.namespace)
	case len(pods) == 0:
		p.Say("There is no pod.")
	case len(pods) == 1 && pods[0].Node == "":
		p.Say("%s was not refused: it has ended without a node.", pods[0].Ref.Name)
	case len(pods) == 1:
		p.Say("%s was not refused: it is %s on %s.", pods[0].Ref.Name, pods[0].Phase, pods[0].Node)
	default:
		p.Say("None of the %d pods was refused or lacks a node.", len(pods))
	}
}
