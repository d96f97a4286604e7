package query

import (
	"fmt"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
)

// This file has the advice that fit and why both give.

// UseOurScheduler follows a warning that a kubelet may refuse a pod.
func UseOurScheduler(mayBeOptedIn bool) string {
	if mayBeOptedIn {
		return "Its namespace has the label " + workload.OptInLabel + "=true, which prevents that for new pods " +
			"if the chart's scheduler.namespaceOptIn is on."
	}
	return "Setting schedulerName: " + workload.SchedulerName + " prevents that."
}

// Stall says where a workload's rollout would stop, and what lets it through.
func (p *Page) Stall(plan planner.WorkloadPlan) {
	stall := plan.Stall
	verb := "may"
	if stall.Certain {
		verb = "would"
	}
	if stall.IsNext {
		p.SayStyled(render.Yellow, "Warning: the next rollout of %s %s stall: %s", plan.Workload, verb, StallWords(stall))
		return
	}
	p.SayStyled(render.Yellow, "The rollout of %s %s stall with %d of %s updated: %s",
		plan.Workload, verb, stall.Updated, words.Count(plan.Replicas, "pod"), StallWords(stall))
}

// StallWords gives the cause of a stall, and then its remedy as a sentence of its own.
func StallWords(stall *planner.Stall) string {
	text := stall.Cause
	if stall.Unknown != "" {
		text += ", unless on a node whose answer is not known (" + stall.Unknown + ")"
	}
	text += "."
	if stall.Remedy != "" {
		text += " " + Sentence(stall.Remedy)
	}
	return text
}

// MemoryGroups names the pods that keep each of the first few groups.
func (p *Page) MemoryGroups(groups []planner.MemoryGroup) {
	for i, group := range groups {
		if i == ShortList && !p.Wide {
			p.Say("And %s: -o wide lists all.", words.Count(len(groups)-i, "more memory group"))
			break
		}
		var holders []string
		for _, holder := range group.Holders {
			holders = append(holders, fmt.Sprintf("%s (%s)", holder.Pod, render.Bytes(holder.Bytes)))
		}
		verb := "keeps"
		if len(holders) > 1 {
			verb = "keep"
		}
		state := "in one memory group"
		if len(group.NUMA) == 1 {
			state = "out of any wider memory group"
		}
		p.Say("On %s, %s %s NUMA %s %s.", group.Node, p.Names(holders, ShortList), verb, IDList(group.NUMA), state)
	}
}
