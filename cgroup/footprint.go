package cgroup

import "strings"

// MaxDepth is how far below kubepods a Reader goes: class, pod, container, and crun's inner cgroup.
const MaxDepth = 4

// Hierarchies returns kubepods in each hierarchy that the Reader uses, relative to the host. It is
// empty while kubepods can't be read.
func (r *Reader) Hierarchies() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	kubepods, _, err := r.open()
	if err != nil {
		return nil
	}
	defer kubepods.close()
	if !r.layout.v1 {
		return []string{r.layout.folder("")}
	}
	return []string{r.layout.folder("cpuset"), r.layout.cpuFolder(r.host), r.layout.folder("memory"), r.layout.folder("hugetlb")}
}

// Reads reports whether a Reader uses a cgroup's file of that name.
func Reads(file string) bool {
	switch file {
	case "cpuset.cpus.effective", "cpuset.mems.effective", "cpuset.effective_cpus", "cpuset.effective_mems",
		"cpu.stat", "cpuacct.usage_percpu", "memory.current", "memory.usage_in_bytes", "memory.numa_stat":
		return true
	default:
		return strings.HasPrefix(file, "hugetlb.") && strings.HasSuffix(file, "B.numa_stat")
	}
}
