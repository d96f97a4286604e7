package rightsize

import (
	"fmt"
	"iter"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet/admission"
)

// trial replaces a workload's pods, one by one, with pods of another size.
type trial struct {
	*subject
	resized workload.Workload
	// before has what each of the changing pods holds now.
	before [][]cluster.LocatedAssignment
	// destinations has the node of each pod's replacement, and changes the nodes afterwards.
	destinations []*planner.Node
	changes      *planner.Changes
	// someMove is set if a replacement has no room on the old pod's node.
	someMove  bool
	isAligned bool
	warnings  []string
	// isRolloutUnproved is set if one of the warnings is that the rollout may stall.
	isRolloutUnproved bool
}

func (s *subject) placementsBefore() (before [][]cluster.LocatedAssignment) {
	for _, pod := range s.changing {
		before = append(before, s.Cluster.Node(pod.Node).AssignmentsOf(pod.Ref.PodName))
	}
	return before
}

// replaceAll puts each new pod where the old one was. Only a pod that has no room there goes elsewhere.
func (t *trial) replaceAll() *objection {
	t.changes = t.Cluster.NewChanges()
	t.isAligned = true
	// A node that has turned a pod away is not asked again, so that the search takes one pass for all pods.
	nextOther, stop := iter.Pull(t.index.NodesWithRoom(&t.resized))
	defer stop()
	var other *planner.Node
	for i, pod := range t.changing {
		losesNothing := func(verdict admission.Verdict) bool { return whatIsLost(t.before[i], verdict) == "" }
		node := t.Cluster.Node(pod.Node)
		verdict, replaced := t.changes.Replace(pod, &t.resized, node, losesNothing)
		switch {
		case verdict.Outcome == admission.Unknown:
			return &objection{verdict: Unknown, reason: fmt.Sprintf("nothing can be predicted of %s: %s", node.Name, verdict.Explanation)}
		case verdict.Outcome == admission.Admit && !replaced:
			return &objection{verdict: Blocked, reason: fmt.Sprintf("on %s, %s", node.Name, whatIsLost(t.before[i], verdict))}
		}
		rejection := fmt.Sprintf("%s has no room for the new size (%s), and no other node takes it", node.Name, verdict.Reason)
		for !replaced {
			if other == nil {
				other, _ = nextOther()
			}
			if other == nil || t.Kind() == kindDaemonSet {
				return &objection{verdict: Blocked, reason: rejection}
			}
			node, t.someMove = other, true
			if verdict, replaced = t.changes.Replace(pod, &t.resized, node, losesNothing); !replaced {
				other = nil
			}
		}
		t.destinations = append(t.destinations, node)
		t.isAligned = t.isAligned && isAligned(verdict)
		for _, warning := range verdict.Warnings {
			t.warnings = append(t.warnings, "on at least one of its nodes, "+warning)
		}
	}
	return nil
}

// whatIsLost says how an admitted pod is worse placed than the old one, or is empty.
func whatIsLost(before []cluster.LocatedAssignment, verdict admission.Verdict) string {
	for _, now := range verdict.Containers {
		i := slices.IndexFunc(before, func(old cluster.LocatedAssignment) bool { return old.Name == now.Name })
		if i < 0 || before[i].Init {
			continue
		}
		old := before[i]
		switch {
		case !old.CPUs.IsEmpty() && len(now.CPUNUMA) == 0:
			return fmt.Sprintf("container %q would have no CPUs of its own", now.Name)
		case alignmentRank(now.Aligned) < alignmentRank(old.Aligned):
			return fmt.Sprintf("container %q would lose its alignment: %s", now.Name, now.AlignmentReason)
		}
	}
	return ""
}

// alignmentRank puts an alignment that is not known between the two that are.
func alignmentRank(aligned *bool) int {
	switch {
	case aligned == nil:
		return 0
	case *aligned:
		return 1
	}
	return -1
}

// isAligned passes over the containers in the shared pool, which have no CPUs to align.
func isAligned(verdict admission.Verdict) bool {
	pinned := slices.DeleteFunc(slices.Clone(verdict.Containers), func(c admission.Placement) bool {
		return len(c.CPUNUMA) == 0
	})
	isNotShown := func(c admission.Placement) bool { return alignmentRank(c.Aligned) <= 0 }
	return len(pinned) > 0 && !slices.ContainsFunc(pinned, isNotShown)
}
