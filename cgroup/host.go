package cgroup

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const (
	statFile   = "proc/stat"
	mountsFile = "proc/mounts"
	nodeDir    = "sys/devices/system/node"
	// tick is the unit of /proc/stat, USER_HZ, which is 100 wherever Kubernetes runs.
	tick = 10 * time.Millisecond
)

// cpuTimes reads the rows of /proc/stat. Guest time is already in user time.
func cpuTimes(stat []byte) map[int]hoststate.CPUTimes {
	const user, nice, system, idle, ioWait, irq, softIRQ, steal = 1, 2, 3, 4, 5, 6, 7, 8
	times := map[int]hoststate.CPUTimes{}
	for row := range bytes.Lines(stat) {
		rest, isCPU := bytes.CutPrefix(row, []byte("cpu"))
		if !isCPU || bytes.HasPrefix(rest, []byte(" ")) { // the row "cpu  …" is the sum of the others
			continue
		}
		v := numbers(rest)
		if len(v) > steal && v[0] <= kubelet.MaxID {
			times[int(v[0])] = hoststate.CPUTimes{
				Tasks:    time.Duration(v[user]+v[nice]+v[system]) * tick,
				Handlers: time.Duration(v[irq]+v[softIRQ]) * tick,
				Idle:     time.Duration(v[idle]+v[ioWait]+v[steal]) * tick,
			}
		}
	}
	return times
}

// memoryFiles says where the kernel reports one NUMA node's memory.
type memoryFiles struct {
	meminfo string
	// prefix starts each line of meminfo.
	prefix string
	// unusedFields are the lines of meminfo that count free memory and the page cache.
	unusedFields []string
	pools        string
}

func findMemoryFiles(host fs.FS) map[int]memoryFiles {
	entries, err := fs.ReadDir(host, nodeDir)
	if err != nil { // a kernel without NUMA
		return map[int]memoryFiles{0: {
			meminfo:      "proc/meminfo",
			unusedFields: []string{"MemFree:", "Cached:", "Buffers:"},
			pools:        "sys/kernel/mm/hugepages",
		}}
	}
	byID := map[int]memoryFiles{}
	for _, entry := range entries {
		var node uint16
		if _, err := fmt.Sscanf(entry.Name(), "node%d", &node); err != nil {
			continue
		}
		dir := nodeDir + "/" + entry.Name()
		byID[int(node)] = memoryFiles{
			meminfo:      dir + "/meminfo",
			prefix:       fmt.Sprintf("Node %d ", node),
			unusedFields: []string{"MemFree:", "FilePages:"},
			pools:        dir + "/hugepages",
		}
	}
	return byID
}

// readMemory fills in each NUMA node's memory, and returns the sizes of the hugepages in use.
func readMemory(host fs.FS, into *hoststate.UsageSample) (pagesInUse []int64) {
	into.Memory = map[int]int64{}
	into.AvailableMemory = map[int]int64{}
	into.FreeHugepages = map[int]kubelet.Amounts{}
	for node, files := range findMemoryFiles(host) {
		pooled, free, inUse := readPools(host, files.pools)
		pagesInUse = append(pagesInUse, inUse...)
		if len(free) > 0 {
			into.FreeHugepages[node] = free
		}
		text, _ := fs.ReadFile(host, files.meminfo)
		usedKiB, known := number(line(text, files.prefix+"MemTotal:"))
		for _, field := range files.unusedFields {
			unusedKiB, found := number(line(text, files.prefix+field))
			usedKiB -= unusedKiB
			known = known && found
		}
		if known {
			into.Memory[node] = max(usedKiB<<10-pooled, 0)
		}
		if available, known := availableMemory(text, files.prefix); known {
			into.AvailableMemory[node] = available
		}
	}
	slices.Sort(pagesInUse)
	return slices.Compact(pagesInUse)
}

// availableMemory is like MemAvailable, which the kernel gives only for the whole machine. It goes by the lists of file
// pages, because FilePages also counts shared memory and locked files. The hugepage pools are not part of MemFree.
func availableMemory(meminfo []byte, prefix string) (available int64, known bool) {
	kib, _ := number(line(meminfo, prefix+"SReclaimable:"))
	for _, field := range []string{"MemFree:", "Active(file):", "Inactive(file):"} {
		amount, found := number(line(meminfo, prefix+field))
		if !found {
			return 0, false
		}
		kib += amount
	}
	return kib << 10, true
}

// readPools returns the bytes in all hugepage pools, the free bytes of each, and the page sizes in use.
func readPools(host fs.FS, dir string) (pooled int64, free kubelet.Amounts, pagesInUse []int64) {
	free = kubelet.Amounts{}
	pools := portableTree{host, dir}
	names, _ := pools.children(".")
	for _, name := range names {
		var pageKiB uint32
		if _, err := fmt.Sscanf(name, "hugepages-%dkB", &pageKiB); err != nil {
			continue
		}
		pageBytes := int64(pageKiB) << 10
		pages, _ := number(content(pools, name+"/nr_hugepages"))
		pooled += pages * pageBytes
		if freePages, known := number(content(pools, name+"/free_hugepages")); known {
			free[kubelet.Hugepages(pageBytes)] = freePages * pageBytes
			if freePages < pages {
				pagesInUse = append(pagesInUse, pageBytes)
			}
		}
	}
	return pooled, free, pagesInUse
}
