package cgroup

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

const (
	nodeFolder = "sys/devices/system/node"
	// tick is the unit of /proc/stat, USER_HZ, which is 100 wherever Kubernetes runs.
	tick = 10 * time.Millisecond
)

// busyTimes leaves out idle, I/O wait and stolen time. Guest time is already in user time.
func busyTimes(host fs.FS) map[int]time.Duration {
	const user, nice, system, irq, softIRQ = 1, 2, 3, 6, 7
	text, _ := fs.ReadFile(host, "proc/stat")
	busy := map[int]time.Duration{}
	for row := range bytes.Lines(text) {
		// The row "cpu  …" is the sum of the others.
		if rest, isCPU := bytes.CutPrefix(row, []byte("cpu")); isCPU && !bytes.HasPrefix(rest, []byte(" ")) {
			if v := numbers(rest); len(v) > softIRQ && v[0] <= kubelet.MaxID {
				busy[int(v[0])] = time.Duration(v[user]+v[nice]+v[system]+v[irq]+v[softIRQ]) * tick
			}
		}
	}
	return busy
}

// readMemory fills in each NUMA node's memory, and returns the sizes of the hugepages in use.
func readMemory(host fs.FS, into *kubelet.UsageSample) (pagesInUse []int64) {
	into.Memory, into.FreeHugepages = map[int]int64{}, map[int]kubelet.Amounts{}
	read := func(node int, meminfo, prefix, pools string, cacheFields ...string) {
		pooled, free, inUse := readPools(host, pools)
		if pagesInUse = append(pagesInUse, inUse...); len(free) > 0 {
			into.FreeHugepages[node] = free
		}
		text, _ := fs.ReadFile(host, meminfo)
		usedKiB, known := number(line(text, prefix+"MemTotal:"))
		for _, field := range append(cacheFields, "MemFree:") {
			unused, found := number(line(text, prefix+field))
			usedKiB, known = usedKiB-unused, known && found
		}
		if known {
			into.Memory[node] = max(usedKiB<<10-pooled, 0)
		}
	}
	entries, err := fs.ReadDir(host, nodeFolder)
	if err != nil { // a kernel without NUMA
		read(0, "proc/meminfo", "", "sys/kernel/mm/hugepages", "Cached:", "Buffers:")
	}
	for _, entry := range entries {
		var node uint16
		if _, err := fmt.Sscanf(entry.Name(), "node%d", &node); err == nil {
			folder := nodeFolder + "/" + entry.Name()
			read(int(node), folder+"/meminfo", fmt.Sprintf("Node %d ", node), folder+"/hugepages", "FilePages:")
		}
	}
	slices.Sort(pagesInUse)
	return slices.Compact(pagesInUse)
}

func readPools(host fs.FS, folder string) (pooled int64, free kubelet.Amounts, pagesInUse []int64) {
	free = kubelet.Amounts{}
	pools := portableTree{host, folder}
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
