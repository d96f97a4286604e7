package agent

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/kubelet"
)

func TestARefusedPodThatIsDeletedAtOnceIsPassedOnOnce(t *testing.T) {
	stays := kubelet.Pod{Ref: kubelet.PodRef{UID: "stays"}, RejectionReason: kubelet.TopologyAffinityError}
	gone := kubelet.Pod{Ref: kubelet.PodRef{UID: "gone"}, RejectionReason: kubelet.TopologyAffinityError}
	var refused refusedPods
	for _, pod := range []kubelet.Pod{stays, gone, gone, {Ref: kubelet.PodRef{UID: "admitted"}}} {
		refused.note(pod)
	}
	gone.Deleted = true
	for _, want := range [][]kubelet.Pod{{stays, gone}, {stays}} {
		if diff := cmp.Diff(want, refused.addTo([]kubelet.Pod{stays})); diff != "" {
			t.Errorf("pods (-want +got):\n%s", diff)
		}
	}
}
