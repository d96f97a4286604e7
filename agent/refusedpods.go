package agent

import (
	"slices"
	"sync"

	"github.com/numascout/numascout/kubelet"
)

// maxRefusedPods bounds the refused pods that wait for one pass of the loop.
const maxRefusedPods = 1024

// refusedPods collects the refused pods as the watch delivers them. The controller of a DaemonSet or a
// StatefulSet deletes such a pod at once, so it can come and go between two passes of the loop.
type refusedPods struct {
	mu    sync.Mutex
	byUID map[string]kubelet.Pod
}

func (r *refusedPods) note(pod kubelet.Pod) {
	if pod.RejectionReason == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byUID == nil {
		r.byUID = map[string]kubelet.Pod{}
	}
	if len(r.byUID) < maxRefusedPods {
		r.byUID[pod.Ref.UID] = pod
	}
}

// addTo returns the pods, followed by the refused pods that were noted since the last call and have gone.
func (r *refusedPods) addTo(pods []kubelet.Pod) []kubelet.Pod {
	r.mu.Lock()
	noted := r.byUID
	r.byUID = nil
	r.mu.Unlock()

	for _, pod := range pods {
		delete(noted, pod.Ref.UID)
	}
	var deleted []kubelet.Pod
	for _, pod := range noted {
		pod.Deleted = true
		deleted = append(deleted, pod)
	}
	slices.SortFunc(deleted, func(a, b kubelet.Pod) int { return kubelet.ComparePodRefs(a.Ref, b.Ref) })
	return append(slices.Clip(pods), deleted...)
}
