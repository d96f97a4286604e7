package numafit

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/test/fixture"
)

// preBindHandle has one pod in PreBind, once preBind is set.
type preBindHandle struct {
	activations
	preBind fwk.PodInPreBind
}

func (h *preBindHandle) GetPodInPreBind(types.UID) fwk.PodInPreBind { return h.preBind }

func (h *preBindHandle) takeWoken() (names []string) {
	for len(h.activations) > 0 {
		names = append(names, <-h.activations)
	}
	slices.Sort(names)
	return names
}

type cancellablePreBind struct {
	fwk.PodInPreBind
	cancel context.CancelFunc
}

func (p cancellablePreBind) CancelPod(string) bool {
	p.cancel()
	return true
}

func TestPreBindEndsOnceItsPodIsDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig, *corev1.Pod)
		ends   bool
	}{
		"still there": {func(*rig, *corev1.Pod) {}, false},
		"gone":        {(*rig).deletePod, true},
		"replaced":    {func(_ *rig, stored *corev1.Pod) { stored.UID = "another" }, true},
		"kept by a finalizer": {func(_ *rig, stored *corev1.Pod) {
			stored.DeletionTimestamp = new(metav1.Now())
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			store, handle := newRig(Args{}, time.Now), &preBindHandle{}
			reservations := newDeviceReservations(handle, store)
			pod := placementtest.NewPod("pod", placementtest.OneCPU)
			stored := pod.DeepCopy()
			store.setPod(stored)
			reservations.noteReserved(pod)
			c.change(store, stored)
			reservations.sweep()

			// PreBind begins only after the deletion has been seen.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			handle.preBind = cancellablePreBind{cancel: cancel}
			reservations.sweep()
			fixture.Expect(t, "that PreBind is ended", c.ends, ctx.Err() != nil)
		})
	}
}

func TestAFailedBindingWakesThePodsThatFoundNoNode(t *testing.T) {
	store, handle := newRig(Args{}, time.Now), &preBindHandle{activations: make(activations, 4)}
	reservations, logger := newDeviceReservations(handle, store), klog.Background()
	try := func(name string) *corev1.Pod {
		pod := placementtest.NewPod(name, placementtest.OneCPU)
		store.setPod(pod)
		reservations.noteAttempt(logger, pod)
		return pod
	}
	failing, bound := try("failing"), try("bound")
	reservations.noteReserved(failing)
	reservations.noteReserved(bound)
	try("waiting")
	store.deletePod(try("deleted"))
	reservations.sweep()

	reservations.noteBound(bound)
	reservations.noteFailed(logger, placementtest.NewPod("without-devices", placementtest.OneCPU))
	fixture.Expect(t, "the pods woken while no devices are let go", nil, handle.takeWoken())
	reservations.noteFailed(logger, failing)
	fixture.Expect(t, "the pods woken by the failure", []string{"waiting"}, handle.takeWoken())
	try("begun-before")
	try("begun-after")
	fixture.Expect(t, "the attempts that are repeated", []string{"begun-before"}, handle.takeWoken())
	fixture.Expect(t, "the bindings that are remembered", 0, len(reservations.binding))
}
