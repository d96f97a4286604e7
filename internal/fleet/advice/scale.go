package advice

import (
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxSizesTried bounds the numbers of CPUs with which the cluster's room is counted.
const maxSizesTried = 16

// scaleOfRunning is for a workload that has more replicas than fit. It returns nil if none of them runs.
func scaleOfRunning(f *fleet.Fleet, w fleet.Workload) *fleet.Scale {
	var running, waiting int
	for pod := range f.Pods {
		switch {
		case !w.Replaces(pod) || pod.Terminating:
		case pod.MilliCPU != w.Pod.Footprint.MilliCPU || pod.Memory != w.Pod.Footprint.Memory:
			return nil // a rollout is under way, and the count of pods says nothing of the replicas
		case pod.Node == "" || pod.Doomed():
			waiting++
		default:
			running++
		}
	}
	if running == 0 {
		return nil
	}
	// In a storm, the replica that does not fit may be between one failed pod and the next.
	return newScale(plan.Vacated(f, w), w, running, running+max(waiting, 1))
}

// newScale also looks for the most CPUs with which all the wanted replicas fit. The fleet must hold none of them,
// apart from those that the workload keeps.
func newScale(f *fleet.Fleet, w fleet.Workload, fit, wanted int) *fleet.Scale {
	scale := &fleet.Scale{Workload: w.Name, Fit: len(w.Kept) + fit, Wanted: len(w.Kept) + wanted}
	if len(w.Kept) > 0 {
		return scale // the room that other CPUs would give depends on which pods they would replace
	}
	container, cpus := w.Pod.LargestContainer()
	scale.Container = container
	for tried := 0; cpus > 1 && tried < maxSizesTried && !w.HasPlacementRules(); tried++ {
		cpus -= max(cpus/maxSizesTried, 1)
		if hasRoom(f, w.Pod.Resized(container, kubelet.Amounts{kubelet.CPU: cpus}), wanted) {
			scale.CPUs = cpus
			break
		}
	}
	return scale
}

func hasRoom(f *fleet.Fleet, pod *admission.Pod, wanted int) bool {
	for _, node := range f.Nodes {
		wanted -= node.Predictor().Capacity(pod, wanted).Replicas
		if wanted <= 0 {
			return true
		}
	}
	return false
}
