package interference

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// maxServices bounds the services that are kept for one container.
const maxServices = 3

// servicesBehind keeps the names that it has through the quiet intervals between two bursts.
func (i interval) servicesBehind(history track) []string {
	window := history.othersMilliCPU
	if len(window) == 0 || i.before.Services == nil || i.after.Services == nil {
		return nil
	}
	latest := window[len(window)-1]
	if latest <= 0 || latest < slices.Max(window)/2 {
		return history.services
	}
	return i.likelyServices(history.cpus, latest)
}

// likelyServices names the host's services that could account for a third or more of the load on the CPUs in this
// interval. Cgroup v2 does not say on which CPUs a service ran, so the one whose use is nearest to the load comes first.
func (i interval) likelyServices(cpus kubelet.IDSet, loadMilliCPU int) (names []string) {
	load := i.after.Time.Sub(i.before.Time) * time.Duration(loadMilliCPU) / 1000
	distance := map[string]time.Duration{}
	for dir, now := range i.after.Services {
		then, known := i.before.Services[dir]
		if used := mostUsedOn(cpus, then, now); known && used >= load/3 {
			distance[dir] = (used - load).Abs()
		}
	}
	dirs := slices.SortedFunc(maps.Keys(distance), func(a, b string) int {
		return cmp.Or(cmp.Compare(distance[a], distance[b]), cmp.Compare(a, b))
	})
	for _, dir := range dirs[:min(len(dirs), maxServices)] {
		names = append(names, path.Base(dir))
	}
	return names
}

// mostUsedOn returns the most time that a service can have spent on the CPUs between two samples.
func mostUsedOn(cpus kubelet.IDSet, then, now hoststate.ServiceSample) (used time.Duration) {
	if now.PerCPU != nil {
		for cpu := range cpus.All() {
			if cpu < min(len(then.PerCPU), len(now.PerCPU)) {
				used += now.PerCPU[cpu] - then.PerCPU[cpu]
			}
		}
		return used
	}
	if !now.Allowed.IsEmpty() && now.Allowed.Intersection(cpus).IsEmpty() {
		return 0
	}
	return now.CPU - then.CPU
}
