package cache_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/test/synthetic"
)

// The scheduler's generation of the node stays the same in each case, so that alone cannot outdate the first answer.
func TestAnAlignedAnswerHoldsOnlyForTheSameQuestion(t *testing.T) {
	const size = "cpu=4 memory=64Mi"
	next := NewPod("next", size)
	for name, ask := range map[string]func(*world) bool{
		"the object shows a static pod": func(w *world) bool {
			w.host.Hold("static", "12-15", 64*synthetic.Mi, "3")
			w.publish()
			return w.try(next).Accepts()
		},
		"the object is deleted": func(w *world) bool {
			w.SetReport("node", nil)
			return w.try(next).Accepts()
		},
		"room is kept for a nominee": func(w *world) bool {
			return w.Begin(next).Decide(w.schedulerNode(), cache.Trial{Nominees: []*corev1.Pod{NewPod("nominee", size)}}).Accepts()
		},
		"the pod is for another operating system": func(w *world) bool {
			windows := next.DeepCopy()
			windows.Spec.OS = &corev1.PodOS{Name: corev1.Windows}
			return w.try(windows).Accepts()
		},
		"the pod is larger": func(w *world) bool { return w.decide("cpu=5 memory=64Mi").Accepts() },
	} {
		w := newWorld(t, synthetic.Lab("node").Hold("a", "4-7", 64*synthetic.Mi, "1").Hold("b", "8-11", 64*synthetic.Mi, "2"))
		for range 2 {
			if !w.decide(size).IsSimplyAligned() {
				t.Fatalf("%s: the last NUMA node does not take the pod", name)
			}
		}
		if ask(w) {
			t.Errorf("%s: the node still takes it", name)
		}
	}
}
