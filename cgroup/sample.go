package cgroup

import (
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Sample returns the counters of the host and of every container. Where cgroups can't be read it
// returns the error, and with it a sample that has the host's counters alone.
func (r *Reader) Sample(now time.Time) (*hoststate.UsageSample, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	sample := &hoststate.UsageSample{Time: now, Busy: busyTimes(r.host)}
	pagesInUse := readMemory(r.host, sample)
	// We sample the containers that the latest Read found. Finding them again for each sample adds
	// about an eighth to BenchmarkIdleMinute.
	if !r.readSinceSample {
		if _, err := r.read(); err != nil {
			return sample, err
		}
	}
	r.readSinceSample = false
	counters := openCounters(r.host, r.layout, pagesInUse)
	defer counters.close()
	sample.Containers = make(kubelet.Entries[hoststate.ContainerSample], len(r.pods))
	for _, pod := range r.pods {
		containers := make(map[string]hoststate.ContainerSample, len(pod.containers))
		for _, c := range pod.containers {
			if c.isSandbox {
				continue
			}
			use := hoststate.ContainerSample{Allowed: c.sets.cgroup().CPUs}
			counters.readCPU(c.path, &use)
			counters.readMemory(c.path, &use)
			if use.HasCPU || use.Anonymous != nil {
				containers[c.id] = use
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
		v1:      layout.v1,
		cpu:     openTree(host, layout.cpuDir(host)),
		memory:  openTree(host, layout.dir("memory")),
		hugetlb: openTree(host, layout.dir("hugetlb")),
	}
	for _, size := range pageSizes {
		c.hugetlbFiles = append(c.hugetlbFiles, "/hugetlb."+pageSizeName(size)+".numa_stat")
	}
	return c
}

// pageSizeName spells a size as the hugetlb controller does in the names of its files.
func pageSizeName(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%dGB", bytes>>30)
	case bytes >= 1<<20:
		return fmt.Sprintf("%dMB", bytes>>20)
	default:
		return fmt.Sprintf("%dKB", bytes>>10)
	}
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

func (c counters) readCPU(dir string, into *hoststate.ContainerSample) {
	if !c.v1 {
		micros, found := number(line(content(c.cpu, dir+"/cpu.stat"), "usage_usec "))
		into.CPU = time.Duration(micros) * time.Microsecond
		into.HasCPU = found
		return
	}
	for _, nanos := range numbers(content(c.cpu, dir+"/cpuacct.usage_percpu")) {
		into.PerCPU = append(into.PerCPU, time.Duration(nanos))
		into.CPU += time.Duration(nanos)
		into.HasCPU = true
	}
}

func (c counters) readMemory(dir string, into *hoststate.ContainerSample) {
	usedFile := "/memory.current"
	anon, file, huge := "anon ", "file ", "total="
	unit := int64(1)
	if c.v1 {
		// v1 counts in pages, and only its hierarchical lines include the cgroups below.
		usedFile = "/memory.usage_in_bytes"
		anon, file, huge = "hierarchical_anon=", "hierarchical_file=", "hierarchical_total="
		unit = int64(os.Getpagesize())
	}
	stat := content(c.memory, dir+"/memory.numa_stat")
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
	used, _ := number(content(c.memory, dir+usedFile))
	into.Memory = max(used-cache, anonymous) // the files are not read at one instant
	for _, name := range c.hugetlbFiles {
		for node, bytes := range byNode(line(content(c.hugetlb, dir+name), huge)) {
			if into.Hugepages == nil {
				into.Hugepages = map[int]int64{}
			}
			into.Hugepages[node] += bytes
		}
	}
}
