package why

import (
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
)

// Running is what is amiss with a pod that has its node. Of a workload's pods, it is about the first that has a problem.
type Running struct {
	Pod kubelet.PodName `json:"pod,omitzero"`
	// NotPinned says why the pod runs without CPUs of its own.
	NotPinned string `json:"notPinned,omitempty"`
	// NotAligned says what lies apart, and MemoryGroups who keeps its memory spread.
	NotAligned   string                `json:"notAligned,omitempty"`
	MemoryGroups []planner.MemoryGroup `json:"memoryGroups,omitempty"`

	// needsDescribing is set if the pod has a problem of which describe says more.
	needsDescribing bool
}

func explainRunning(c *planner.Cluster, named []*cluster.Pod) (r Running) {
	var subject *cluster.Pod
	var judged *pods.Pod
	for _, pod := range named {
		if !pod.Active() {
			continue
		}
		if row := pods.Judge(c, pod); judged == nil || row.Problem {
			subject, judged = pod, row
		}
		if judged.Problem {
			break
		}
	}
	if subject == nil {
		return r
	}
	r.Pod = judged.Name()
	r.needsDescribing = judged.Problem && judged.StuckResize == ""
	// The kubelet's rules do not say whether a DRA driver or the runtime pins a pod.
	if judged.Verdict != pods.PinnedByOthers && (judged.CPUs.IsEmpty() || !judged.Held.AssignedCPUs().IsEmpty()) {
		r.NotPinned = c.WhyNotPinned(subject)
	}
	if judged.Verdict == pods.Misaligned {
		r.NotAligned = judged.Reason
		r.MemoryGroups = c.GroupsThatSpread(subject)
	}
	return r
}

// running names the pod if it is one of several.
func (p page) running(r Running, named int) {
	which := ""
	if named > 1 {
		which = " (" + p.who([]kubelet.PodName{r.Pod}) + ")"
	}
	if r.NotPinned != "" {
		p.Say("Not pinned%s: %s.", which, r.NotPinned)
	}
	if r.NotAligned != "" {
		p.Say("Not aligned%s: %s.", which, r.NotAligned)
		p.MemoryGroups(r.MemoryGroups)
	}
	if r.needsDescribing {
		step := query.DescribePod(r.Pod)
		if r.NotPinned+r.NotAligned == "" {
			step.Purpose = "But " + r.Pod.Name + " has a problem"
		}
		p.NextStep(step)
	}
}
