package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Sample returns the counters of the host and of every container. Where cgroups can't be read it
// returns the error, and with it a sample that has the host's counters alone.
func (r *Reader) Sample(now time.Time, focus hoststate.Focus) (*hoststate.UsageSample, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	sample := &hoststate.UsageSample{Time: now}
	pagesInUse := readMemory(r.host, sample)
	// We sample the containers that the latest Read found. Finding them again for each sample adds
	// about an eighth to BenchmarkIdleMinute.
	var err error
	if !r.readSinceSample {
		_, err = r.read()
	}
	r.readSinceSample = false
	// The containers' CPU time is compared with the CPUs' own, so nothing slow may come between the two.
	stat, _ := fs.ReadFile(r.host, statFile)
	sample.CPUs = cpuTimes(stat)
	if err == nil {
		sample.Containers = r.sampleContainers(pagesInUse, focus.Exclusive)
	}
	if err == nil && focus.Services {
		sample.Services = r.sampleServices()
	}
	sample.Interrupts = r.interrupts.read(stat, focus, now)
	return sample, err
}

func (r *Reader) sampleContainers(
	pagesInUse []int64, exclusive kubelet.IDSet,
) kubelet.Entries[hoststate.ContainerSample] {
	counters := openCounters(r.host, r.layout, pagesInUse)
	defer counters.close()
	samples := make(kubelet.Entries[hoststate.ContainerSample], len(r.pods))
	for _, pod := range r.pods {
		containers := make(map[string]hoststate.ContainerSample, len(pod.containers))
		var ended []string
		for _, c := range pod.containers {
			if c.isSandbox && !r.sandboxed[pod.uid] {
				continue
			}
			use := hoststate.ContainerSample{Allowed: c.sets.cgroup().CPUs}
			counters.readCPU(c.path, &use)
			if isOn(use.Allowed, exclusive) {
				counters.readOtherQuotas(pod.path, c, &use.Quota)
			}
			counters.readMemory(c.path, &use)
			if use.HasCPU || use.Anonymous != nil {
				containers[c.id] = use
			}
			if c.isRunning && !r.sandboxed[pod.uid] && counters.hasNoProcess(pod.path, c.path, use) {
				ended = append(ended, c.id)
			}
		}
		pod.setEnded(ended)
		if len(containers) > 0 {
			samples[pod.uid] = containers
		}
	}
	return samples
}

// isOn reports whether a container runs on exclusive CPUs. CRI-O may add shared CPUs to those, so one is enough.
func isOn(allowed, exclusive kubelet.IDSet) bool {
	for cpu := range allowed.All() {
		if exclusive.Contains(cpu) {
			return true
		}
	}
	return false
}

// counters reads below kubepods in each controller's hierarchy. On v2 they are all one.
type counters struct {
	v1                   bool
	cpu, memory, hugetlb tree
	hugetlbFiles         []string
	// countsHugepages is set if the memory controller counts hugepages as used memory.
	countsHugepages bool
}

func openCounters(host fs.FS, layout layout, pageSizes []int64) counters {
	c := counters{
		v1:      layout.v1,
		cpu:     openTree(host, layout.cpuDir(host)),
		memory:  openTree(host, layout.dir("memory")),
		hugetlb: openTree(host, layout.dir("hugetlb")),
	}
	c.countsHugepages = !layout.v1 && len(pageSizes) > 0 && hasHugetlbAccounting(host)
	for _, size := range pageSizes {
		c.hugetlbFiles = append(c.hugetlbFiles, "/hugetlb."+pageSizeName(size)+".numa_stat")
	}
	return c
}

// hasHugetlbAccounting looks for the option of cgroup v2 that adds hugepages to memory.current. The option is the
// hierarchy's, so a container's mount shows it too.
func hasHugetlbAccounting(host fs.FS) bool {
	const fileSystemType, options = 2, 3
	mounts, _ := fs.ReadFile(host, mountsFile)
	for mount := range strings.Lines(string(mounts)) {
		fields := strings.Fields(mount)
		if len(fields) > options && fields[fileSystemType] == "cgroup2" {
			return slices.Contains(strings.Split(fields[options], ","), "memory_hugetlb_accounting")
		}
	}
	return false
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
		stat := content(c.cpu, dir+"/cpu.stat")
		addQuotaPeriods(stat, &into.Quota)
		micros, found := number(line(stat, "usage_usec "))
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

// readOtherQuotas adds the cgroups that readCPU has not, and whose quota can stop the container too.
// Each counts only the stops by its own quota.
func (c counters) readOtherQuotas(podPath string, of container, into *hoststate.QuotaPeriods) {
	addQuotaPeriods(content(c.cpu, podPath+"/cpu.stat"), into)
	if c.v1 {
		addQuotaPeriods(content(c.cpu, of.path+"/cpu.stat"), into)
	}
	if !of.noInner {
		addQuotaPeriods(content(c.cpu, of.path+innerDir+"/cpu.stat"), into)
	}
}

func addQuotaPeriods(stat []byte, into *hoststate.QuotaPeriods) {
	total, _ := number(line(stat, "nr_periods "))
	throttled, _ := number(line(stat, "nr_throttled "))
	into.Total += total
	into.Throttled += throttled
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
	into.Unreclaimable = c.unreclaimable(stat, into.Anonymous, unit)
	used, _ := number(content(c.memory, dir+usedFile))
	for _, name := range c.hugetlbFiles {
		for node, bytes := range byNode(line(content(c.hugetlb, dir+name), huge)) {
			if into.Hugepages == nil {
				into.Hugepages = map[int]int64{}
			}
			into.Hugepages[node] += bytes
			if c.countsHugepages {
				used -= bytes
			}
		}
	}
	into.Memory = max(used-cache, anonymous) // the files are not read at one instant
}

// hasNoProcess goes by anonymous memory, of which every process has some. Under cgroup v1, cgroup.procs
// would not do, since it lists only the processes in the reader's own PID namespace.
func (c counters) hasNoProcess(podDir, dir string, use hoststate.ContainerSample) bool {
	if use.Anonymous != nil {
		for _, bytes := range use.Anonymous {
			if bytes > 0 {
				return false
			}
		}
		return true
	}
	if !c.v1 {
		return false
	}
	// systemd removes an empty scope from its own hierarchies, and leaves the one in cpuset to the runtime.
	_, err := c.memory.children(dir)
	return errors.Is(err, fs.ErrNotExist) && len(content(c.memory, podDir+"/memory.numa_stat")) > 0
}

// unreclaimable returns the pages beyond the anonymous ones that are not on the kernel's lists of file pages. Shared
// memory is on the anonymous lists, which cgroup v1 calls anon, and whatever is locked is on the unevictable list.
func (c counters) unreclaimable(stat []byte, anonymous map[int]int64, unit int64) map[int]int64 {
	lists := []string{"active_anon ", "inactive_anon ", "unevictable "}
	if c.v1 {
		lists = []string{"hierarchical_anon=", "hierarchical_unevictable="}
	}
	beyond := map[int]int64{}
	for _, list := range lists {
		for node, amount := range byNode(line(stat, list)) {
			beyond[node] += amount * unit
		}
	}
	for node := range beyond {
		beyond[node] -= anonymous[node]
		if beyond[node] <= 0 {
			delete(beyond, node)
		}
	}
	if len(beyond) == 0 {
		return nil
	}
	return beyond
}
