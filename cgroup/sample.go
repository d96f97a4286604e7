package cgroup

import (
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// Sample returns the counters of the host and of every container. Where cgroups can't be read it
// returns the error, and with it a sample that has the host's counters alone.
func (r *Reader) Sample(now time.Time) (*kubelet.UsageSample, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	sample := &kubelet.UsageSample{Time: now, Busy: busyTimes(r.host)}
	pagesInUse := readMemory(r.host, sample)
	// The containers that a Read found since the last sample will do.
	if !r.fresh {
		if _, err := r.read(); err != nil {
			return sample, err
		}
	}
	r.fresh = false
	counters := openCounters(r.host, r.layout, pagesInUse)
	defer counters.close()
	sample.Containers = make(kubelet.Entries[kubelet.ContainerSample], len(r.pods))
	for _, pod := range r.pods {
		containers := make(map[string]kubelet.ContainerSample, len(pod.leaves))
		for _, leaf := range pod.leaves {
			if leaf.skipped {
				continue
			}
			container := kubelet.ContainerSample{Allowed: leaf.sets.cgroup().CPUs}
			counters.readCPU(leaf.path, &container)
			counters.readMemory(leaf.path, &container)
			if container.HasCPU || container.Anonymous != nil {
				containers[leaf.id] = container
			}
		}
		if len(containers) > 0 {
			sample.Containers[pod.uid] = containers
		}
	}
	return sample, nil
}

// counters reads below kubepods in each controller's hierarchy. On v2 they are all one.
type counters struct {
	v1                   bool
	cpu, memory, hugetlb tree
	hugetlbFiles         []string
}

func openCounters(host fs.FS, layout layout, pageSizes []int64) counters {
	c := counters{
		v1: layout.v1, cpu: openTree(host, layout.cpuFolder(host)),
		memory: openTree(host, layout.folder("memory")), hugetlb: openTree(host, layout.folder("hugetlb")),
	}
	for _, size := range pageSizes {
		unit := 0
		for size >>= 10; size >= 1024 && unit < 2; size >>= 10 {
			unit++
		}
		c.hugetlbFiles = append(c.hugetlbFiles, fmt.Sprintf("/hugetlb.%d%cB.numa_stat", size, "KMG"[unit]))
	}
	return c
}

func (c counters) close() {
	c.cpu.close()
	c.memory.close()
	c.hugetlb.close()
}

// content is empty for a file that can't be read, such as that of a container which has just ended.
func content(from tree, name string) []byte {
	data, _ := from.read(name)
	return data
}

func (c counters) readCPU(folder string, into *kubelet.ContainerSample) {
	if !c.v1 {
		micros, found := number(line(content(c.cpu, folder+"/cpu.stat"), "usage_usec "))
		into.CPU, into.HasCPU = time.Duration(micros)*time.Microsecond, found
		return
	}
	for _, nanos := range numbers(content(c.cpu, folder+"/cpuacct.usage_percpu")) {
		into.PerCPU = append(into.PerCPU, time.Duration(nanos))
		into.CPU, into.HasCPU = into.CPU+time.Duration(nanos), true
	}
}

func (c counters) readMemory(folder string, into *kubelet.ContainerSample) {
	// v1 counts in pages, and has separate lines that include the cgroups below.
	usedFile, anon, file, huge, unit := "/memory.current", "anon ", "file ", "total=", int64(1)
	if c.v1 {
		usedFile, anon, file, huge = "/memory.usage_in_bytes", "hierarchical_anon=", "hierarchical_file=", "hierarchical_total="
		unit = int64(os.Getpagesize())
	}
	stat := content(c.memory, folder+"/memory.numa_stat")
	anonLine := line(stat, anon)
	if anonLine == nil {
		return
	}
	var anonymous, cache int64
	into.Anonymous = map[int]int64{}
	for node, amount := range byNode(anonLine) {
		into.Anonymous[node] = amount * unit
		anonymous += amount * unit
	}
	for _, amount := range byNode(line(stat, file)) {
		cache += amount * unit
	}
	used, _ := number(content(c.memory, folder+usedFile))
	into.Memory = max(used-cache, anonymous) // the files are not read at one instant
	for _, name := range c.hugetlbFiles {
		for node, bytes := range byNode(line(content(c.hugetlb, folder+name), huge)) {
			if into.Hugepages == nil {
				into.Hugepages = map[int]int64{}
			}
			into.Hugepages[node] += bytes
		}
	}
}
