package machine

import (
	"bufio"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

func cpuPath(cpu int) string { return cpuDir + "/cpu" + strconv.Itoa(cpu) }

func onlineCPUs(f files) kubelet.IDSet {
	if online, err := kubelet.ParseIDSet(f.text(cpuDir + "/online")); err == nil && !online.IsEmpty() {
		return online
	}
	// A CPU that can't be unplugged has no online file, and an offline one has no topology.
	return kubelet.NewIDSet(slices.DeleteFunc(f.numbered(cpuDir, "cpu"), func(cpu int) bool {
		state := f.text(cpuPath(cpu) + "/online")
		return state == "0" || state != "1" && len(f.names(cpuPath(cpu)+"/topology")) == 0
	})...)
}

// l3Groups does without cadvisor, which tells how many CPUs share a cache but not which, and
// drops every cache where the kernel gives no id, as on ARM and POWER.
func l3Groups(f files, online kubelet.IDSet) (groups []kubelet.L3Group, idsUnknown bool) {
	left := online
	ids := map[int]bool{}
	for _, cpu := range online.List() {
		if !left.Contains(cpu) {
			continue
		}
		for _, index := range f.numbered(cpuPath(cpu)+"/cache", "index") {
			cache := cpuPath(cpu) + "/cache/index" + strconv.Itoa(index)
			if f.text(cache+"/level") != "3" {
				continue
			}
			if cpus := f.cpus(cache+"/shared_cpu_list", cache+"/shared_cpu_map").
				Intersection(left); cpus.Contains(
				cpu,
			) {
				id, known := f.number(cache + "/id")
				if known && id >= 0 {
					ids[id] = true
				}
				groups = append(groups, kubelet.L3Group{ID: id, CPUs: cpus})
				left = left.Difference(cpus)
			}
		}
	}
	slices.SortFunc(groups, func(a, b kubelet.L3Group) int { return slices.Compare(a.CPUs.List(), b.CPUs.List()) })
	// Unless the kernel's ids tell all caches apart, each is named after its first CPU.
	idsUnknown = len(ids) < len(groups)
	if idsUnknown {
		for i := range groups {
			groups[i].ID = groups[i].CPUs.List()[0]
		}
	}
	return groups, idsUnknown
}

// instructionSets stops at the first CPU, as the whole of cpuinfo is slow to make.
func instructionSets(host fs.FS) (sets []string) {
	file, err := host.Open("proc/cpuinfo")
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) > 0 && words[0] == "flags" {
			if slices.Contains(words, "avx2") {
				sets = append(sets, "avx2")
			}
			// There is no plain avx512 flag; every variant includes the foundation.
			if slices.Contains(words, "avx512f") {
				sets = append(sets, "avx512")
			}
			break
		}
	}
	return sets
}
