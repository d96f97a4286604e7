package hoststate

import (
	"time"

	"github.com/numascout/numascout/kubelet"
)

// UsageSample is the kernel's counters at one moment. What could not be read is absent.
type UsageSample struct {
	Time time.Time
	// CPUs is keyed by CPU id.
	CPUs map[int]CPUTimes
	// Interrupts is nil in a sample for which they were not read.
	Interrupts []InterruptSample
	// Memory is each NUMA node's used bytes, less page cache.
	Memory map[int]int64
	// AvailableMemory is each NUMA node's bytes that are free, or that the kernel can reclaim without swap.
	AvailableMemory map[int]int64
	// FreeHugepages is in bytes, by NUMA node.
	FreeHugepages map[int]kubelet.Amounts
	// Containers is keyed by the kubelet's pod UID and then by the runtime's container id.
	Containers kubelet.Entries[ContainerSample]
	// Services is keyed by the cgroup's path. It is nil unless the Focus asked for it.
	Services map[string]ServiceSample
}

// ServiceSample is the CPU time of one of the host's cgroups, such as a systemd service.
type ServiceSample struct {
	// CPU and PerCPU are as in a ContainerSample.
	CPU    time.Duration
	PerCPU []time.Duration
	// Allowed is empty if it is not known.
	Allowed kubelet.IDSet
}

// CPUTimes is how one CPU has spent its time since boot.
type CPUTimes struct {
	// Tasks is the time of processes and kernel threads, and Handlers is that of hard and soft interrupts.
	Tasks, Handlers time.Duration
	// Idle includes waiting for I/O, and the time that a hypervisor took.
	Idle time.Duration
}

// Busy returns the CPU's working time.
func (t CPUTimes) Busy() time.Duration { return t.Tasks + t.Handlers }

// QuotaPeriods counts the periods of a CFS quota in which a cgroup ran, and those in which it used up the quota.
type QuotaPeriods struct{ Total, Throttled int64 }

// ContainerSample is the counters of one container's cgroup.
type ContainerSample struct {
	// CPU is the time used since the container began. It counts only if HasCPU is set.
	CPU    time.Duration
	HasCPU bool
	// PerCPU splits CPU by CPU id. Only cgroup v1 has it.
	PerCPU []time.Duration
	// Quota sums the container's quota and its pod's. It is complete only for a container on exclusive CPUs.
	Quota QuotaPeriods
	// Allowed is the effective CPUs.
	Allowed kubelet.IDSet
	// Memory is used bytes, less page cache. It counts only if Anonymous is not nil.
	Memory int64
	// Anonymous and Hugepages are bytes by NUMA node, without zeros.
	Anonymous map[int]int64
	Hugepages map[int]int64
	// Unreclaimable is what the kernel cannot reclaim beside Anonymous, by NUMA node: shared memory and locked files.
	Unreclaimable map[int]int64
}

// Usage is measured use over a window.
type Usage struct {
	Node Use `json:"node"`
	// Groups has Katalyst's four QoS groups: dedicated, shared, reclaimed, system.
	Groups []GroupUse `json:"groups,omitempty"`
	// Resident is each container's anonymous memory and hugepages in the latest sample, in bytes
	// by NUMA node. It is keyed as UsageSample.Containers is.
	Resident kubelet.Entries[map[int]int64] `json:"resident,omitempty"`
	// HeldMemory is each pod's ordinary memory that the kernel cannot reclaim, in bytes by the kubelet's pod UID and then
	// by NUMA node. It and AvailableMemory are from the latest sample.
	HeldMemory      map[string]map[int]int64 `json:"heldMemory,omitempty"`
	AvailableMemory map[int]int64            `json:"availableMemory,omitempty"`
	// FreeHugepages is from the latest sample, in bytes by NUMA node.
	FreeHugepages map[int]kubelet.Amounts `json:"freeHugepages,omitempty"`
	Interference  Interference            `json:"interference,omitzero"`
}

// Use is a load in all, and by NUMA node.
type Use struct {
	Total Load         `json:"total"`
	NUMA  map[int]Load `json:"numa,omitempty"`
}

// GroupUse is the use of one QoS group.
type GroupUse struct {
	// Level is spelled as Katalyst's annotation is, such as dedicated_cores.
	Level string `json:"level"`
	Use
	// Pods is sorted, and has those that the latest sample measured.
	Pods []kubelet.PodName `json:"pods,omitempty"`
}

// Load is CPU and memory use. One that was not measured is nil; CPU takes two samples.
type Load struct {
	MilliCPU *Statistics `json:"milliCPU,omitempty"`
	// Memory is in bytes.
	Memory *Statistics `json:"memory,omitempty"`
}

// Statistics sums up the values in a window.
type Statistics struct {
	Mean int64 `json:"mean"`
	Max  int64 `json:"max"`
	// P95 is the 95th percentile, by nearest rank.
	P95 int64 `json:"p95"`
}
