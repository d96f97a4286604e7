package usage

import (
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const (
	// allGroups is the group of a series that covers the node, including what runs outside pods.
	allGroups cnr.QoSLevel = ""
	// allNUMA is the NUMA node of a series that is summed over all NUMA nodes.
	allNUMA = kubelet.NoNUMA
)

// series names one measured figure.
type series struct {
	group    cnr.QoSLevel
	numa     int
	resource kubelet.Resource
}

// point is the figures of one sample, in millicores and bytes. A series that was not measured is absent.
type point struct {
	time   time.Time
	values map[series]float64
}

// measure turns a sample into a point. CPU use is a difference, so it is left out if before is nil.
func measure(before, sample *hoststate.UsageSample, machine kubelet.Machine, groups groups) point {
	p := point{sample.Time, map[series]float64{}}
	for numa, bytes := range sample.Memory {
		p.values[series{allGroups, numa, kubelet.Memory}] = float64(bytes)
		p.values[series{allGroups, allNUMA, kubelet.Memory}] += float64(bytes)
	}
	if sample.Containers != nil {
		p.startGroups(machine, kubelet.Memory)
	}
	for uid, containers := range sample.Containers {
		level := groups.level(uid)
		for _, container := range containers {
			p.values[series{level, allNUMA, kubelet.Memory}] += float64(container.Memory)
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

// startGroups sets every group's use to zero, so that a group without pods counts as measured.
func (p point) startGroups(machine kubelet.Machine, resource kubelet.Resource) {
	for _, level := range cnr.QoSLevels() {
		p.values[series{level, allNUMA, resource}] = 0
		for _, numa := range machine.NUMA {
			p.values[series{level, numa.ID, resource}] = 0
		}
	}
}

func (p point) measureCPU(before, sample *hoststate.UsageSample, machine kubelet.Machine, groups groups) {
	span := interval{
		elapsed: sample.Time.Sub(before.Time),
		cpus:    machine.CPUs().Size(),
		nodeOf:  machine.NUMAByCPU(),
		busy:    map[int]float64{},
	}
	for cpu, now := range sample.CPUs {
		if then, known := before.CPUs[cpu]; known && now.Busy() >= then.Busy() {
			span.busy[cpu] = span.milliCPU(min(now.Busy()-then.Busy(), span.elapsed))
			p.values[series{allGroups, allNUMA, kubelet.CPU}] += span.busy[cpu]
			if numa, known := span.nodeOf[cpu]; known {
				p.values[series{allGroups, numa, kubelet.CPU}] += span.busy[cpu]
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
			p.values[series{level, allNUMA, kubelet.CPU}] += used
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

// shares splits a container's CPU time over NUMA nodes. cgroup v1 counts it by CPU. cgroup v2 does
// not, so there the time is split over the CPUs that the container may use, by how busy each was.
func (i interval) shares(then, now hoststate.ContainerSample) map[int]float64 {
	// Every allowed CPU gets this small weight, so that the time is split evenly if all the CPUs were
	// idle or /proc/stat is missing.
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
		for cpu := range now.Allowed.All() {
			weigh(cpu, i.busy[cpu]+floor)
		}
	}
	for numa := range shares {
		shares[numa] /= sum
	}
	return shares
}
