package usage

import (
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

const (
	// wholeNode stands in a series for no group, and total for no NUMA node.
	wholeNode cnr.QoSLevel = ""
	total                  = kubelet.NoNUMA
)

// series names one measured figure.
type series struct {
	group    cnr.QoSLevel
	numa     int
	resource kubelet.Resource
}

// point is the figures of one sample, in millicores and bytes. One that was not measured is absent.
type point struct {
	time   time.Time
	values map[series]float64
}

// measure needs the sample before, which may be nil, for CPU alone.
func measure(before, sample *kubelet.UsageSample, machine kubelet.Machine, groups groups) point {
	p := point{sample.Time, map[series]float64{}}
	for numa, bytes := range sample.Memory {
		p.values[series{wholeNode, numa, kubelet.Memory}] = float64(bytes)
		p.values[series{wholeNode, total, kubelet.Memory}] += float64(bytes)
	}
	if sample.Containers != nil {
		p.startGroups(machine, kubelet.Memory)
	}
	for uid, containers := range sample.Containers {
		level := groups.level(uid)
		for _, container := range containers {
			p.values[series{level, total, kubelet.Memory}] += float64(container.Memory)
			for numa, bytes := range container.Anonymous {
				p.values[series{level, numa, kubelet.Memory}] += float64(bytes)
			}
		}
	}
	if before != nil {
		p.measureCPU(before, sample, machine, groups)
	}
	return p
}

// startGroups makes a group without pods use zero, and not go unmeasured.
func (p point) startGroups(machine kubelet.Machine, resource kubelet.Resource) {
	for _, level := range cnr.QoSLevels() {
		p.values[series{level, total, resource}] = 0
		for _, numa := range machine.NUMA {
			p.values[series{level, numa.ID, resource}] = 0
		}
	}
}

func (p point) measureCPU(before, sample *kubelet.UsageSample, machine kubelet.Machine, groups groups) {
	span := interval{elapsed: sample.Time.Sub(before.Time), nodeOf: machine.NUMAByCPU(), busy: map[int]float64{}, cpus: machine.CPUs().Size()}
	for cpu, now := range sample.Busy {
		if then, known := before.Busy[cpu]; known && now >= then {
			span.busy[cpu] = span.milliCPU(min(now-then, span.elapsed))
			p.values[series{wholeNode, total, kubelet.CPU}] += span.busy[cpu]
			if numa, known := span.nodeOf[cpu]; known {
				p.values[series{wholeNode, numa, kubelet.CPU}] += span.busy[cpu]
			}
		}
	}
	if before.Containers == nil || sample.Containers == nil {
		return
	}
	p.startGroups(machine, kubelet.CPU)
	for uid, containers := range sample.Containers {
		level := groups.level(uid)
		for id, now := range containers {
			// A counter that is new, or has gone back, tells nothing until the next sample.
			then := before.Containers[uid][id]
			if !then.HasCPU || now.CPU <= then.CPU {
				continue
			}
			used := min(span.milliCPU(now.CPU-then.CPU), 1000*float64(span.cpus))
			p.values[series{level, total, kubelet.CPU}] += used
			for numa, share := range span.shares(then, now) {
				p.values[series{level, numa, kubelet.CPU}] += used * share
			}
		}
	}
}

// interval is the time between two samples.
type interval struct {
	elapsed time.Duration
	cpus    int
	nodeOf  map[int]int
	busy    map[int]float64 // by CPU
}

func (i interval) milliCPU(used time.Duration) float64 {
	return 1000 * float64(used) / float64(i.elapsed)
}

// shares splits a container's CPU time over NUMA nodes. cgroup v1 counts it by CPU. v2 does not,
// so it is split over the CPUs that the container may use, by how busy each was.
func (i interval) shares(then, now kubelet.ContainerSample) map[int]float64 {
	// This much weight on every allowed CPU decides where all were idle, or /proc/stat is missing.
	const floor = 1e-6
	shares, sum := map[int]float64{}, 0.0
	weigh := func(cpu int, weight float64) {
		if numa, known := i.nodeOf[cpu]; known && weight > 0 {
			shares[numa] += weight
			sum += weight
		}
	}
	if len(now.PerCPU) > 0 && len(now.PerCPU) == len(then.PerCPU) {
		for cpu := range now.PerCPU {
			weigh(cpu, float64(now.PerCPU[cpu]-then.PerCPU[cpu]))
		}
	} else {
		for _, cpu := range now.Allowed.UnsortedList() {
			weigh(cpu, i.busy[cpu]+floor)
		}
	}
	for numa := range shares {
		shares[numa] /= sum
	}
	return shares
}
