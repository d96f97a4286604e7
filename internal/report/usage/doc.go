// Package usage turns the kernel's counters into CPU and memory use over a window, for the node,
// each NUMA node and each QoS group. It does no I/O and reads no clock.
//
// The window is the last minute. Its 95th percentile is taken by nearest rank, so with six samples it equals the
// maximum.
//
// The figures for the node and its NUMA nodes do not depend on cgroups. CPU usage is each CPU's time in /proc/stat,
// without idle, I/O wait and steal time. Memory usage is the NUMA node's MemTotal, less its MemFree, its FilePages and
// its hugepage pools. NUMA nodes are identified by the kernel's ids.
//
// The figures for a group are sums over its containers' cgroups. A sandbox counts too if its pod has a RuntimeClass,
// because a runtime such as gVisor charges its work there. A pod that has just started counts with what it uses,
// whereas Katalyst counts its requests.
//
//   - CPU is from cpu.stat on cgroup v2, and from cpuacct.usage_percpu on v1.
//   - Memory is memory.current or memory.usage_in_bytes, less the file cache in memory.numa_stat.
//   - Memory on one NUMA node is the anonymous memory in memory.numa_stat.
//
// The agent also reads each container's hugepages from hugetlb.<size>.numa_stat, if the kernel has that file. It uses
// them for the finding RemoteMemory, which reports a container whose memory is on the wrong NUMA node. Hugepages never
// count as memory: where cgroup v2 is mounted with memory_hugetlb_accounting, the agent takes them out of
// memory.current.
//
// cgroup v2 does not record on which CPU a container spent its time. The agent therefore splits a container's time over
// the CPUs in its effective cpuset, in proportion to how busy each of those CPUs was in the interval. The result is
// exact for a container that is confined to one NUMA node. It is an estimate for a container in the shared pool, which
// is the set of CPUs that no container has exclusively.
//
// CPU usage is the difference between two samples. A counter that is new, has gone backwards or cannot be read adds
// nothing to that interval. A restarted container or a removed cgroup therefore shows as a dip, and never as a spike.
package usage
