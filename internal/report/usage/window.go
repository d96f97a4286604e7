package usage

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// span is how long a measurement counts.
const span = time.Minute

// maxPoints bounds a Window that is fed too often.
const maxPoints = 1024

// Window holds the latest measurements. Its zero value is ready to use. It is not safe for concurrent use.
type Window struct {
	last   *hoststate.UsageSample
	points []point
	usage  *hoststate.Usage
}

// Add takes in a sample. The pods and the node's Allocations decide each cgroup's QoS group.
func (w *Window) Add(sample *hoststate.UsageSample, pods []kubelet.Pod, node kubelet.Node) {
	if sample == nil {
		return
	}
	if w.last != nil && !sample.Time.After(w.last.Time) {
		w.last, w.points = nil, nil // the clock went back
	}
	groups := newGroups(pods, node)
	w.points = append(w.points, measure(w.last, sample, node.Machine, groups))
	w.points = w.points[max(len(w.points)-maxPoints, 0):]
	w.points = slices.DeleteFunc(w.points, func(p point) bool { return sample.Time.Sub(p.time) >= span })
	w.last = sample

	w.usage = &hoststate.Usage{
		Node:            w.use(allGroups, node.Machine),
		Resident:        resident(sample),
		HeldMemory:      heldMemory(sample),
		AvailableMemory: sample.AvailableMemory,
		FreeHugepages:   sample.FreeHugepages,
	}
	for _, level := range cnr.QoSLevels() {
		group := hoststate.GroupUse{
			Level: string(level),
			Use:   w.use(level, node.Machine),
			Pods:  groups.measured(level, sample),
		}
		w.usage.Groups = append(w.usage.Groups, group)
	}
}

// Usage returns the use as of the last Add, or nil before the first. The result is never changed.
func (w *Window) Usage() *hoststate.Usage { return w.usage }

func (w *Window) use(group cnr.QoSLevel, machine kubelet.Machine) hoststate.Use {
	load := func(numa int) hoststate.Load {
		return hoststate.Load{
			MilliCPU: w.statistics(series{group, numa, kubelet.CPU}),
			Memory:   w.statistics(series{group, numa, kubelet.Memory}),
		}
	}
	use := hoststate.Use{Total: load(allNUMA), NUMA: map[int]hoststate.Load{}}
	for _, numa := range machine.NUMA {
		if measured := load(numa.ID); measured != (hoststate.Load{}) {
			use.NUMA[numa.ID] = measured
		}
	}
	return use
}

func (w *Window) statistics(of series) *hoststate.Statistics {
	var values []float64
	for _, p := range w.points {
		if value, measured := p.values[of]; measured {
			values = append(values, value)
		}
	}
	return summarize(values)
}

// resident returns each container's anonymous memory and hugepages, by NUMA node.
func resident(sample *hoststate.UsageSample) kubelet.Entries[map[int]int64] {
	pods := make(kubelet.Entries[map[int]int64], len(sample.Containers))
	for uid, containers := range sample.Containers {
		pods[uid] = make(map[string]map[int]int64, len(containers))
		for id, container := range containers {
			bytes := container.Anonymous
			if len(container.Hugepages) > 0 {
				bytes = maps.Clone(container.Hugepages)
				for numa, anonymous := range container.Anonymous {
					bytes[numa] += anonymous
				}
			}
			pods[uid][id] = bytes
		}
	}
	return pods
}

// heldMemory leaves out the pods of which no container's memory could be read.
func heldMemory(sample *hoststate.UsageSample) map[string]map[int]int64 {
	pods := make(map[string]map[int]int64, len(sample.Containers))
	for uid, containers := range sample.Containers {
		for _, container := range containers {
			if container.Anonymous != nil && pods[uid] == nil {
				pods[uid] = map[int]int64{}
			}
			for numa, bytes := range container.Anonymous {
				pods[uid][numa] += bytes
			}
			for numa, bytes := range container.Unreclaimable {
				pods[uid][numa] += bytes
			}
		}
	}
	return pods
}

// summarize returns nil if there are no values. It sorts the values in place.
func summarize(values []float64) *hoststate.Statistics {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	var sum float64
	for _, value := range values {
		sum += value
	}
	round := func(value float64) int64 { return int64(math.Round(value)) }
	rank := (95*len(values) + 99) / 100
	return &hoststate.Statistics{
		Mean: round(sum / float64(len(values))),
		Max:  round(values[len(values)-1]),
		P95:  round(values[rank-1]),
	}
}
