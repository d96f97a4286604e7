// Package fit says whether workloads would fit, and which nodes admit their pods.
package fit

import (
	"slices"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// Answer is the verdict on all the workloads together, and each node's answer for each.
type Answer struct {
	planner.Result
	Advice []*why.Explanation `json:"advice,omitempty"`
	Nodes  []planner.NodeRoom `json:"nodes"`
	// MemoryGroups has those for which some node rejects a pod, or does not align it.
	MemoryGroups []planner.MemoryGroup `json:"memoryGroups,omitempty"`

	workloads []workload.Workload
	rooms     []planner.Room
	// advised and groupsOf have an entry for each workload, which may be nil.
	groupsOf [][]planner.MemoryGroup
	advised  []*why.Explanation
	vacated  *planner.Cluster
}

// Question is what is to be applied to a cluster.
type Question struct {
	Workloads []*workload.Workload
	// Unchecked is what else the manifest has that runs or changes pods.
	Unchecked []kinds.Unchecked
	// Accepted is the names of the unchecked things that the user answers for.
	Accepted []string
	// ListsNodes fills in Answer.Nodes, which on a large cluster takes much memory.
	ListsNodes bool
}

// Ask answers the question.
func Ask(c *planner.Cluster, q Question) Answer {
	var a Answer
	for _, w := range q.Workloads {
		a.workloads = append(a.workloads, c.AsApplied(*w))
	}
	a.Result, a.rooms, a.vacated = c.CheckAndCount(a.workloads)
	a.Note(q.Unchecked...)
	a.Qualify(q.Accepted)
	if q.ListsNodes {
		for _, room := range a.rooms {
			a.Nodes = append(a.Nodes, room.Nodes...)
		}
	}
	for i := range a.workloads {
		a.groupsOf = append(a.groupsOf, a.vacated.GroupsInTheWay(&a.workloads[i], a.rooms[i].Nodes))
	}
	a.MemoryGroups = slices.Concat(a.groupsOf...)
	a.advised = make([]*why.Explanation, len(a.workloads))
	if a.Outcome != planner.Placed {
		a.advise(c)
	}
	return a
}

// maxAdvised bounds the workloads that get advice, since each piece of it is checked on the whole cluster.
const maxAdvised = 10

// advise checks the advice for each workload as if the others had been cut to their own room too.
func (a *Answer) advise(c *planner.Cluster) {
	cut := slices.Clone(a.workloads)
	var short []int
	for i := range cut {
		if room := a.rooms[i].Replicas(); room < cut[i].Replicas {
			cut[i].Replicas = room
			short = append(short, i)
		}
	}
	for _, i := range short[:min(len(short), maxAdvised)] {
		others := slices.Delete(slices.Clone(cut), i, i+1)
		a.advised[i] = why.ForNew(c, a.vacated, &a.workloads[i], a.rooms[i], others)
		if a.advised[i] != nil {
			a.Advice = append(a.Advice, a.advised[i])
		}
	}
}
