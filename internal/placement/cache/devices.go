package cache

import (
	"cmp"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// The cluster does not follow DRA's objects. This file has what the scheduler needs of it to choose a pod's devices,
// and remembers on which nodes a pod waits for them.

// MachineOf returns nil for a node without an object. The result is the same pointer until the object changes.
func (c *Cluster) MachineOf(node *corev1.Node) *kubelet.Machine {
	record := c.lock(node.Name)
	defer record.mutex.Unlock()
	if !record.report.Describes(node) {
		return nil
	}
	return &record.report.Topology().Machine
}

// EndedPod is a pod with DRA devices that has given back its CPUs. Its claims are freed a moment later.
type EndedPod struct {
	UID types.UID
	// Deadline is until when another pod may wait for those claims.
	Deadline time.Time
}

// EndedPodsOn leaves out the pods whose deadline has passed.
func (a *Attempt) EndedPodsOn(node string) (pods []EndedPod) {
	record := a.cluster.lock(node)
	defer record.mutex.Unlock()
	for _, known := range record.pods {
		ended := cmp.Or(known.unlisted, known.left.time)
		if deadline := ended.Add(Patience); !ended.IsZero() && kubelet.UsesClaims(known.pod) && a.began.time.Before(deadline) {
			pods = append(pods, EndedPod{known.pod.UID, deadline})
		}
	}
	return pods
}

// noteUnlisted takes a new object, which can show a pod's end before the watch of pods does.
func (r *nodeRecord) noteUnlisted(known *podRecord, now time.Time) {
	switch {
	case !known.listed || !kubelet.UsesClaims(known.pod) || known.left.isKnown():
	case r.lists(known.pod):
		known.unlisted = time.Time{}
	case known.unlisted.IsZero():
		known.unlisted = now
	}
}

// HomeIfEmpty returns where the pod would be if the node had no other pod.
func (a *Attempt) HomeIfEmpty(node *corev1.Node) admission.Home {
	c := a.cluster
	record := c.lock(node.Name)
	defer record.mutex.Unlock()
	v := c.viewOf(record, node, a.began.time)
	if v.forecast == nil {
		return admission.Home{IsUnclear: true}
	}
	home, found := v.homesIfEmpty[a.shape]
	if !found {
		home = placement.HomeIfEmpty(&admission.Simulator{}, record.published, record.report, a.shape)
		if v.homesIfEmpty == nil || len(v.homesIfEmpty) >= maxDecisions {
			v.homesIfEmpty = map[*placement.Shape]admission.Home{}
		}
		v.homesIfEmpty[a.shape] = home
	}
	return home
}

// deviceWaits is where a pod waits for DRA devices. It is safe for concurrent use.
type deviceWaits struct {
	mutex sync.Mutex
	// homes has, by the node's slot, where the pod would have been.
	homes map[uint32]admission.Home
	// deadline is the first by which a wait for an ended pod's claim is over. It is zero if there is no such wait.
	deadline time.Time
}

func (w *deviceWaits) add(slot uint32, home admission.Home, deadline time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.homes == nil {
		w.homes = map[uint32]admission.Home{}
	}
	w.homes[slot] = home
	if !deadline.IsZero() && (w.deadline.IsZero() || deadline.Before(w.deadline)) {
		w.deadline = deadline
	}
}

// has reports whether the pod has found too few devices in that home.
func (w *deviceWaits) has(slot uint32, home admission.Home) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	earlier, found := w.homes[slot]
	return found && earlier.Equal(home)
}

func (w *deviceWaits) isEmpty() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.homes) == 0
}

func (w *deviceWaits) firstDeadline() time.Time {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.deadline
}

func (w *deviceWaits) isOver(now time.Time) bool {
	deadline := w.firstDeadline()
	return !deadline.IsZero() && !now.Before(deadline)
}

// AwaitDevices is for a node that has accepted the pod, and that lacks devices in the pod's home. The cluster wakes the
// pod when that home changes. It is for the caller to do so when devices are freed.
//
// The deadline is zero, or that of an ended pod whose devices would do. Until then the pod evicts nobody, and then it
// is woken.
func (a *Attempt) AwaitDevices(node string, home admission.Home, deadline time.Time) {
	record := a.cluster.lock(node)
	defer record.mutex.Unlock()
	a.deviceWaits.add(record.slot, home, deadline)
	a.turnedAwayBy.add(record.slot)
	a.isHeldBack.Store(true)
	if !deadline.IsZero() {
		a.holdsPreemption.Store(true)
	}
	if record.changedAt > a.began.revision {
		// The home may have changed since the node accepted the pod, when that was no reason yet to wake it.
		a.cluster.changed(record.name)
	}
}

// WaitsForDevices reports whether the pod's last attempt found too few devices in its home on some node.
func (c *Cluster) WaitsForDevices(pod types.UID) bool {
	c.podsMutex.Lock()
	defer c.podsMutex.Unlock()
	attempt := c.waiting[pod]
	return attempt != nil && !attempt.deviceWaits.isEmpty()
}
