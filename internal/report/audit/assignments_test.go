package audit

import (
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const (
	gpuResource = kubelet.Resource("a.io/gpu")
	pages       = kubelet.Resource("hugepages-2Mi")
)

// request makes db a Guaranteed pod that asks for that much CPU. It has been assigned two CPUs.
func (w *world) request(milliCPU int64) *kubelet.Container {
	w.Pods[0].Guaranteed = true
	w.Pods[0].Containers[0].MilliCPU = milliCPU
	return &w.Pods[0].Containers[0]
}

// recordGPU gives a container a device in the checkpoint.
func (w *world) recordGPU(pod, container, id string) {
	if w.Checkpoints.Devices == nil {
		w.Checkpoints.Devices = &kubelet.DeviceCheckpoint{Entries: kubelet.Entries[[]kubelet.Device]{}}
	}
	entries := w.Checkpoints.Devices.Entries
	if entries[pod] == nil {
		entries[pod] = map[string][]kubelet.Device{}
	}
	entries[pod][container] = []kubelet.Device{{Resource: gpuResource, ID: id}}
}

// failGPU gives db a device that is unhealthy, beside the given healthy ones.
func (w *world) failGPU(healthyIDs ...string) {
	w.giveDevice("0")
	w.Node.Allocations.Devices[0].Unhealthy = true
	for _, id := range healthyIDs {
		w.Node.Allocations.Devices = append(w.Node.Allocations.Devices, kubelet.Device{Resource: gpuResource, ID: id})
	}
}

func (w *world) setCaches(caches ...string) {
	for id, cpus := range caches {
		w.Node.Machine.L3 = append(w.Node.Machine.L3, kubelet.L3Group{ID: id, CPUs: set(cpus)})
	}
}

// mapPages takes hugepages from NUMA node 1 without the memory manager's knowledge. Pod web requests some.
func (w *world) mapPages(mebibytes, requestedByWeb int64) {
	w.Usage.FreeHugepages[1][pages] -= mebibytes * mebi
	if requestedByWeb > 0 {
		w.Pods[2].Containers[0].Requests = kubelet.Amounts{pages: requestedByWeb * mebi}
	}
}

func (w *world) turnMemoryManagerOff() {
	w.Node.Config.MemoryManager = kubelet.ManagerOff
	w.Node.Allocations.Memory = nil
	w.Checkpoints.Memory = nil
}

// requestPodLevel starts a pod that as a whole has been assigned four CPUs.
func (w *world) requestPodLevel(milliCPU int64) {
	w.podLevel("0")
	w.Node.Config.Version = "v1.37.0"
	w.Node.Config.Scope = kubelet.ScopePod
	w.Node.Config.FeatureGates = map[string]bool{"PodLevelResourceManagers": true}
	w.Pods[3].Guaranteed = true
	w.Pods[3].PodLevelResources = true
	w.Pods[3].PodLevel.MilliCPU = milliCPU
}

func assignmentCases() []plantedCase {
	return []plantedCase{
		{"a CPU short", func(w *world) { w.request(3000) }, "warning NotPinned db"},
		{"every CPU", func(w *world) { w.request(2000) }, ""},
		{"a fractional request", func(w *world) { w.request(3500) }, ""},
		{"a resize that is not granted", func(w *world) { w.request(4000).GrantedMilliCPU = 2000 }, ""},
		{
			"a CPU short of the last grant",
			func(w *world) { w.request(2000).GrantedMilliCPU = 3000 },
			"warning NotPinned db",
		},
		{"a CPU short in a container that has stopped", func(w *world) { w.request(3000).Running = false }, ""},
		{"a CPU short in a pod whose cgroup has gone", func(w *world) {
			w.request(3000)
			delete(w.Cgroups.Pods, "db")
		}, ""},
		{"a Burstable pod", func(w *world) { w.Pods[0].Containers[0].MilliCPU = 3000 }, ""},
		{"a CPU short with the manager off", func(w *world) {
			w.request(3000)
			w.Node.Config.CPUManager = kubelet.ManagerOff
		}, ""},
		{"pod-level resources, which the kubelet does not pin", func(w *world) {
			w.request(3000)
			w.Pods[0].PodLevelResources = true
		}, ""},
		{"a pod-level assignment that is met", func(w *world) { w.requestPodLevel(4000) }, ""},
		{"a pod-level assignment a CPU short", func(w *world) { w.requestPodLevel(5000) }, "warning NotPinned whole"},

		{"one device for two pods", func(w *world) {
			w.recordGPU("db", "app", "g")
			w.Listed[ref("cache")].Containers[0].Devices = map[kubelet.Resource][]string{gpuResource: {"g"}}
		}, "error BrokenBooks cache a.io/gpu; error BrokenBooks db a.io/gpu"},
		{"two time slices of one device", func(w *world) {
			w.recordGPU("db", "app", "g::0")
			w.recordGPU("cache", "app", "g::1")
		}, ""},
		{"an init container's device reused", func(w *world) {
			w.recordGPU("db", "init", "g")
			w.recordGPU("db", "app", "g")
		}, ""},
		{"an ended pod's device reused", func(w *world) {
			w.recordGPU("db", "app", "g")
			w.recordGPU("web", "app", "g")
			w.Pods[2].Phase = kubelet.PodFailed
		}, ""},

		{"an unhealthy device", func(w *world) { w.failGPU("spare") }, "warning UnhealthyDevice db a.io/gpu"},
		{"an unhealthy device under a crashing container", func(w *world) {
			w.failGPU("spare")
			w.Pods[0].Containers[0].Running = false
		}, "warning UnhealthyDevice db a.io/gpu"},
		{"no healthy device, in a single reading", func(w *world) { w.failGPU() }, "note UnhealthyDevice db a.io/gpu"},
		{"a device that failed while free", func(w *world) {
			w.giveDevice("0")
			w.UnhealthyDevices = kubelet.Amounts{gpuResource: 1}
		}, "warning UnhealthyDevice a.io/gpu"},
		{"a held device that the Node counts too", func(w *world) {
			w.failGPU("spare")
			w.UnhealthyDevices = kubelet.Amounts{gpuResource: 1}
		}, "warning UnhealthyDevice db a.io/gpu"},
		{"a healthy device beside an unhealthy one", func(w *world) {
			w.failGPU("spare")
			w.db().Devices[gpuResource] = []string{"spare"}
		}, ""},

		{"four CPUs in two caches of four", func(w *world) {
			w.setCaches("0-3", "4-7", "8-11", "12-15")
			w.spread("10-13")
		}, "note SplitCache wide"},
		{"the same against the operator's wish", func(w *world) {
			w.setCaches("0-3", "4-7", "8-11", "12-15")
			w.spread("10-13")
			w.Node.Config.CPUOptions = kubelet.Options{kubelet.OptionAlignByUncoreCache: "true"}
		}, "warning SplitCache wide"},
		{"the same where the kubelet cannot tell the caches apart", func(w *world) {
			w.setCaches("0-3", "4-7", "8-11", "12-15")
			w.spread("10-13")
			w.Node.Config.CPUOptions = kubelet.Options{kubelet.OptionAlignByUncoreCache: "true"}
			w.Node.Machine.L3IDsUnknown = true
		}, "note SplitCache wide"},
		{"six CPUs in two caches of four", func(w *world) {
			w.setCaches("0-3", "4-7", "8-11", "12-15")
			w.spread("10-15")
		}, ""},
		{"two caches only because of two NUMA nodes", func(w *world) {
			w.setCaches("0-7", "8-15")
			w.spread("6-7,10-11")
		}, "warning Misaligned wide"},

		{"a hugepage more than requested, with the manager off", func(w *world) {
			w.turnMemoryManagerOff()
			w.mapPages(10, 8)
		}, "warning HugepagesOverbooked hugepages-2Mi"},
		{"the hugepages that were requested, with the manager off", func(w *world) {
			w.turnMemoryManagerOff()
			w.mapPages(8, 8)
		}, ""},
		{"hugepages in use while the pods are not known", func(w *world) {
			w.turnMemoryManagerOff()
			w.mapPages(8, 0)
			w.Pods = nil
		}, ""},

		{"workload partitioning", func(w *world) { w.Checkpoints.CPU.Shared = set("4-7,10-15") }, ""},
		{"one reserved CPU outside the shared pool", func(w *world) {
			w.Checkpoints.CPU.Shared = set("0,4-7,10-15")
		}, "warning RestartRisk cpu_manager_state"},
		{"a CPU brought online under workload partitioning", func(w *world) {
			w.Checkpoints.CPU.Shared = set("4-7,10-14")
		}, "warning RestartRisk cpu_manager_state"},
	}
}

func TestOverbookedHugepagesNameTheLikelyUsers(t *testing.T) {
	for _, c := range []struct {
		name       string
		managerOff bool
		requested  int64
		measured   map[int]int64
		want       string
	}{
		{name: "nothing points to a pod", want: "the host"},
		{name: "a request that was not assigned", requested: 8, want: "ns/web"},
		{name: "use on that NUMA node", measured: map[int]int64{1: 10 * mebi}, want: "ns/web"},
		{name: "use on another NUMA node", requested: 8, measured: map[int]int64{0: mebi}, want: "the host"},
		{
			name:       "use past the request",
			managerOff: true,
			requested:  8,
			measured:   map[int]int64{1: 10 * mebi},
			want:       "ns/web",
		},
		{
			name:       "use as requested",
			managerOff: true,
			requested:  8,
			measured:   map[int]int64{1: 8 * mebi},
			want:       "the host",
		},
	} {
		w := healthy()
		if c.managerOff {
			w.turnMemoryManagerOff()
		}
		w.mapPages(10, c.requested)
		w.Hugepages = HugepageUse{"web": c.measured}
		_, result := Run(State{}, w.Input, start)
		const tooFew = "less free in the kernel, so a new pod may fail to map its pages; the rest is likely used by "
		fixture.Expect(t, c.name, tooFew+c.want, result.Findings[0].Seen)
	}
}

func TestADevicePluginMayRestart(t *testing.T) {
	l := newLive(t)
	l.failGPU()
	l.expect(0, "")
	l.expect(119, "")
	l.expect(120, "warning UnhealthyDevice db a.io/gpu")
}

func TestUnevenCoresChangeTheRemedyForACPUHeldTwice(t *testing.T) {
	w := healthy()
	w.Checkpoints.CPU.Entries["web"] = map[string]kubelet.IDSet{"app": set("3")}
	_, result := Run(State{}, w.Input, start)
	fixture.Expect(t, "with even cores", resetCPUStateRemedy, result.Findings[0].Remedy)
	w.Node.Machine.Sockets[1].Cores[3] = set("14")
	_, result = Run(State{}, w.Input, start)
	fixture.Expect(t, "with a thread offline", unevenCoresRemedy+resetCPUStateRemedy, result.Findings[0].Remedy)
}
