package numafit

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement/cache"
	"github.com/numascout/numascout/kubelet"
)

// From Reserve until the end of PreBind, the stock DynamicResources plugin holds a pod's devices in its own memory.
// That can keep other pods from free devices in two ways, which this file closes:
//
//   - PreBind goes on for a pod that has been deleted. It waits two minutes for the claim of an extended resource, which
//     may have gone with the pod, and ten minutes for a device's binding conditions.
//   - When a binding fails, no claim need change, so no event wakes the pods that found those devices taken.

// reservationHandle is the part of fwk.Handle that deviceReservations needs.
type reservationHandle interface {
	fwk.PodActivator
	GetPodInPreBind(uid types.UID) fwk.PodInPreBind
}

// deviceReservations follows the pods that ask for DRA devices, whether or not they are pinned.
type deviceReservations struct {
	handle reservationHandle
	store  cache.Store

	mutex sync.Mutex
	// binding has the pods between Reserve and the end of their binding.
	binding map[types.UID]*corev1.Pod
	// tried has the pods that have found no node since a binding last failed, and the pod that is being tried.
	tried map[string]*corev1.Pod
	// hasJustFailed is set from a failed binding until the next attempt is noted.
	hasJustFailed bool
}

func newDeviceReservations(handle reservationHandle, store cache.Store) *deviceReservations {
	return &deviceReservations{
		handle:  handle,
		store:   store,
		binding: map[types.UID]*corev1.Pod{},
		tried:   map[string]*corev1.Pod{},
	}
}

// noteAttempt takes a pod that asks for DRA devices.
func (r *deviceReservations) noteAttempt(logger klog.Logger, pod *corev1.Pod) {
	r.mutex.Lock()
	r.tried[string(pod.UID)] = pod
	mayHaveMissedFailure := r.hasJustFailed
	r.hasJustFailed = false
	r.mutex.Unlock()
	if mayHaveMissedFailure {
		// The stock PreFilter has already read which devices are taken. If this attempt finds no node, the queue repeats it.
		r.handle.Activate(logger, map[string]*corev1.Pod{string(pod.UID): pod})
	}
}

// noteReserved takes a pod that asks for DRA devices.
func (r *deviceReservations) noteReserved(pod *corev1.Pod) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.tried, string(pod.UID))
	r.binding[pod.UID] = pod
}

// noteBound takes any pod.
func (r *deviceReservations) noteBound(pod *corev1.Pod) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.binding, pod.UID)
}

// noteFailed takes any pod. The stock plugin has let go of its devices by now, since Unreserve runs in the opposite order
// to Reserve. Only pods that found no node are woken, so a pod whose bindings keep failing keeps to its backoff.
func (r *deviceReservations) noteFailed(logger klog.Logger, pod *corev1.Pod) {
	r.mutex.Lock()
	if r.binding[pod.UID] == nil {
		r.mutex.Unlock()
		return
	}
	delete(r.binding, pod.UID)
	waiting := r.tried
	r.tried = map[string]*corev1.Pod{}
	r.hasJustFailed = true
	r.mutex.Unlock()
	r.handle.Activate(logger, waiting)
}

// sweep ends the PreBind of deleted pods. The event of a deletion would not do, since it can come before PreBind begins.
func (r *deviceReservations) sweep() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.tried, func(_ string, pod *corev1.Pod) bool {
		stored := r.stored(pod)
		return stored == nil || stored.Spec.NodeName != ""
	})
	for uid, pod := range r.binding {
		if r.stored(pod) != nil {
			continue
		}
		if preBind := r.handle.GetPodInPreBind(uid); preBind != nil {
			preBind.CancelPod("the pod was deleted while its DRA devices were being reserved, so they are free again")
		}
	}
}

// stored returns nil for a pod that is gone, or that only a finalizer keeps.
func (r *deviceReservations) stored(pod *corev1.Pod) *corev1.Pod {
	stored := r.store.Pod(kubelet.PodName{Namespace: pod.Namespace, Name: pod.Name})
	if stored == nil || stored.UID != pod.UID || stored.DeletionTimestamp != nil {
		return nil
	}
	return stored
}
