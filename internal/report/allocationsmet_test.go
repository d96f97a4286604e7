package report

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// metFromScratch is the rule that allocationsMet applies to only the newly charged pods.
func metFromScratch(pod kubelet.Pod, noted, current *kubelet.Allocations, pods []kubelet.Pod) *kubelet.Allocations {
	wasAdmittedAhead := func(other kubelet.Pod) bool {
		return other.Ref != pod.Ref && !other.Created.After(pod.Created) && isCharged(&other, current) && !isCharged(&other, noted)
	}
	if noted == nil || slices.ContainsFunc(pods, wasAdmittedAhead) {
		return current
	}
	return noted
}

func TestPendingPodsMeetTheSameAllocationsAsFromScratch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	all := make([]kubelet.Pod, 8)
	for i := range all {
		name := fmt.Sprint(i)
		all[i].Ref = kubelet.PodRef{PodName: kubelet.PodName{Name: name}, UID: name}
		all[i].Created = time.Unix(random.Int64N(5), 0)
	}
	var state RejectionState
	var want map[string]*kubelet.Allocations
	var isWatched, isAssigned, isPending [8]bool
	for step := range 5000 {
		flags := []*[8]bool{&isWatched, &isAssigned, &isPending}[random.IntN(3)]
		flipped := random.IntN(len(all))
		flags[flipped] = !flags[flipped]

		seen := Observation{PodsSynced: true}
		node := kubelet.Node{
			Allocations: &kubelet.Allocations{},
			Conditions:  []kubelet.Condition{{Type: kubelet.AllocationsCurrent, Status: kubelet.True}},
		}
		for i, pod := range all {
			pod.Phase, pod.Admitted = kubelet.PodPending, !isPending[i]
			if isWatched[i] {
				seen.Pods = append(seen.Pods, pod)
			}
			if isAssigned[i] {
				node.Allocations.Pods = append(node.Allocations.Pods, kubelet.PodAssignment{Pod: pod.Ref})
			}
		}
		noted := want
		want = map[string]*kubelet.Allocations{}
		for _, pod := range seen.Pods {
			if !pod.Admitted {
				want[pod.Ref.UID] = metFromScratch(pod, noted[pod.Ref.UID], node.Allocations, seen.Pods)
			}
		}
		state = recordRejections(state, node, seen, time.Time{})
		if !maps.Equal(want, state.pending) {
			t.Fatalf("step %d: got %v, want %v", step, state.pending, want)
		}
	}
}
