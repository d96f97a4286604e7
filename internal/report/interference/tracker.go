// Package interference turns the kernel's counters into what disturbs the exclusive CPUs: other tasks,
// CFS quotas and interrupts. It does no I/O and reads no clock.
package interference

import (
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const (
	// WindowIntervals is how many intervals between samples make up the window. That is a minute.
	WindowIntervals = 6
	// throttlingHold is how long a throttled container counts as such, so that a bursty one causes few writes.
	throttlingHold = 5 * time.Minute
	// narrowingPeriods is how many reconcile periods the kubelet may take to move others off new exclusive CPUs.
	narrowingPeriods = 4
)

// Tracker follows the exclusive CPUs from sample to sample. Its zero value is ready to use.
type Tracker struct {
	last       *hoststate.UsageSample
	containers map[containerKey]track
	interrupts interruptTracker
}

type containerKey struct{ podUID, id string }

// track is the history of one container on one set of exclusive CPUs.
type track struct {
	cpus           kubelet.IDSet
	began          time.Time
	othersMilliCPU []int
	ownMilliCPU    int
	services       []string
	throttledAt    time.Time
}

// Add takes in a sample, and returns the interference up to it. If no other sample will follow, single
// makes it count what has happened since each counter began.
func (t *Tracker) Add(
	sample *hoststate.UsageSample, pods []kubelet.Pod, node kubelet.Node, single bool,
) hoststate.Interference {
	if t.last != nil && !sample.Time.After(t.last.Time) {
		*t = Tracker{} // the clock went back
	}
	var result hoststate.Interference
	if node.Allocations == nil {
		return result
	}
	assignments := make(map[kubelet.PodRef][]kubelet.ContainerAssignment, len(node.Allocations.Pods))
	for _, pod := range node.Allocations.Pods {
		assignments[pod.Pod] = pod.Containers
	}
	step := interval{before: t.last, after: sample, single: single, config: node.Config}
	tracks := make(map[containerKey]track, len(t.containers))
	result.Containers = kubelet.Entries[hoststate.ContainerInterference]{}
	for _, pod := range pods {
		for _, assignment := range assignments[pod.Ref] {
			key := containerKey{pod.KubeletUID, runningID(pod, assignment.Name)}
			if assignment.CPUs.IsEmpty() || !sample.Containers[key.podUID][key.id].HasCPU {
				continue
			}
			history := t.containers[key]
			if !history.cpus.Equal(assignment.CPUs) {
				history = track{cpus: assignment.CPUs, began: sample.Time}
			}
			if result.Containers[key.podUID] == nil {
				result.Containers[key.podUID] = map[string]hoststate.ContainerInterference{}
			}
			tracks[key], result.Containers[key.podUID][key.id] = step.advance(key, history)
		}
	}
	t.last = sample
	t.containers = tracks
	result.Interrupts, result.InterruptsMeasured = t.interrupts.add(sample, node.ExclusiveCPUs(), single)
	return result
}

func runningID(pod kubelet.Pod, name string) string {
	for _, container := range pod.Containers {
		if container.Name == name && container.Running {
			return container.ID
		}
	}
	return ""
}

// interval is the time between two samples. Before the first there is none.
type interval struct {
	before, after *hoststate.UsageSample
	single        bool
	config        kubelet.Config
}

func (i interval) advance(key containerKey, history track) (track, hoststate.ContainerInterference) {
	isFirst := history.began.Equal(i.after.Time)
	if isFirst && !i.single {
		return history, hoststate.ContainerInterference{}
	}
	quota := i.after.Containers[key.podUID][key.id].Quota
	if !isFirst {
		earlier := i.before.Containers[key.podUID][key.id].Quota
		quota.Total -= earlier.Total
		quota.Throttled -= earlier.Throttled
		history.othersMilliCPU, history.ownMilliCPU = i.addLoad(key, history)
		history.services = i.servicesBehind(history)
	}
	// One period in a hundred is one in an interval, at the kubelet's default period of 100 ms.
	if quota.Throttled > 0 && quota.Throttled*100 >= quota.Total {
		history.throttledAt = i.after.Time
	}
	return history, hoststate.ContainerInterference{
		OthersMilliCPU:     history.othersMilliCPU,
		OwnMilliCPU:        history.ownMilliCPU,
		Services:           history.services,
		Throttled:          !history.throttledAt.IsZero() && i.after.Time.Sub(history.throttledAt) < throttlingHold,
		ThrottlingMeasured: true,
	}
}

// addLoad returns the container's window with this interval in it, and its pod's own use of its CPUs.
func (i interval) addLoad(key containerKey, history track) (window []int, ownMilliCPU int) {
	isNew := i.before.Time.Sub(history.began) < narrowingPeriods*i.config.ReconcilePeriod()
	if isNew && i.othersAllowedOn(history.cpus, key.podUID) {
		return nil, 0
	}
	elapsed := i.after.Time.Sub(i.before.Time)
	tasks, known := i.taskTime(history.cpus, elapsed)
	if !known {
		return nil, 0
	}
	var own time.Duration
	// In a pod with pod-level resources, several containers can have the same CPUs.
	for id, now := range i.after.Containers[key.podUID] {
		if id == key.id || !now.Allowed.Intersection(history.cpus).IsEmpty() {
			own += now.CPU - i.before.Containers[key.podUID][id].CPU
		}
	}
	kept := history.othersMilliCPU[max(len(history.othersMilliCPU)-WindowIntervals+1, 0):]
	milliCPU := func(used time.Duration) int { return int(1000 * used.Seconds() / elapsed.Seconds()) }
	return append(slices.Clip(kept), milliCPU(tasks-own)), milliCPU(own)
}

// othersAllowedOn reports whether the kubelet had yet to move another pod off the CPUs when the interval began.
func (i interval) othersAllowedOn(cpus kubelet.IDSet, self string) bool {
	for uid, containers := range i.before.Containers {
		for _, container := range containers {
			if uid != self && !container.Allowed.Intersection(cpus).IsEmpty() {
				return true
			}
		}
	}
	return false
}

// taskTime returns how long tasks ran on the CPUs. Interrupt handlers are left out, because most of their
// time on a pod's CPUs goes to the pod's own traffic.
//
// Most kernels charge a whole timer tick to whichever task it finds running. That overcharges a task that
// wakes in step with the tick, and undercharges in a virtual machine that loses ticks. Idle time is exact.
func (i interval) taskTime(cpus kubelet.IDSet, elapsed time.Duration) (total time.Duration, known bool) {
	for cpu := range cpus.All() {
		then, knownThen := i.before.CPUs[cpu]
		now, knownNow := i.after.CPUs[cpu]
		if !knownThen || !knownNow {
			return 0, false
		}
		tasks, handlers, idle := now.Tasks-then.Tasks, now.Handlers-then.Handlers, now.Idle-then.Idle
		// On a CPU that sleeps, the ticks also miss the time that it takes to wake, which is no task's.
		if neverSlept := idle < elapsed/100; neverSlept && tasks > 0 {
			total += time.Duration(float64(elapsed-idle) * float64(tasks) / float64(tasks+handlers))
		} else {
			total += min(tasks, elapsed-idle-handlers)
		}
	}
	return total, true
}
