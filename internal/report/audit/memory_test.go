package audit

import (
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const (
	drainedNote    = "note MemoryOverbooked NUMA 0"
	overbookedBoth = "warning MemoryOverbooked db NUMA 0; " + drainedNote
)

// fill assigns db 600Mi of the 1024Mi of NUMA node 0, and says how many mebibytes each user holds there.
func (w *world) fill(byDB, byWeb, byHost int64) {
	if blocks := w.db().Memory; blocks != nil {
		// The checkpoint shares the slice, and is no part of these cases.
		w.Checkpoints.Memory = nil
		blocks[0].Bytes = 600 * mebi
	}
	w.Usage.HeldMemory = map[string]map[int]int64{"db": {0: byDB * mebi}, "web": {0: byWeb * mebi}, "cache": {}}
	w.Usage.AvailableMemory = map[int]int64{0: (1024 - byDB - byWeb - byHost) * mebi, 1: 1024 * mebi}
}

// pinOnlyCPUs turns the memory manager off, and gives db these requests.
func (w *world) pinOnlyCPUs(requests kubelet.Amounts) {
	w.turnMemoryManagerOff()
	for i := range w.Node.Allocations.Pods {
		w.Node.Allocations.Pods[i].Containers[0].Memory = nil
	}
	w.Pods[0].Containers[0].Requests = requests
}

func (w *world) addNUMAWithoutCPUs() {
	w.Checkpoints.Memory = nil
	w.Node.Machine.NUMA = append(w.Node.Machine.NUMA, kubelet.NUMANode{ID: 2, Memory: kubelet.Amounts{"memory": 1024 * mebi}})
}

func memoryCases() []plantedCase {
	return []plantedCase{
		{"a drained NUMA node", func(w *world) { w.fill(100, 800, 0) }, overbookedBoth},
		{"drained, with room left for the pinned pod", func(w *world) { w.fill(100, 400, 0) }, drainedNote},
		{"short of the last twentieth of a limit", func(w *world) { w.fill(100, 450, 0) }, drainedNote},
		{"drained after the pinned pod has touched its memory", func(w *world) { w.fill(590, 430, 0) }, drainedNote},
		{"small neighbors, and a host without a reservation", func(w *world) { w.fill(100, 80, 200) }, ""},
		{"drained by the host", func(w *world) { w.fill(100, 0, 800) }, overbookedBoth},
		{"drained by a pod that has ended since the sample", func(w *world) {
			w.fill(100, 800, 0)
			w.Pods[2].Phase = kubelet.PodSucceeded
		}, ""},
		{"a pinned pod that was killed and waits to restart", func(w *world) {
			w.fill(0, 800, 0)
			delete(w.Usage.HeldMemory, "db")
			w.Pods[0].Containers[0].Running = false
		}, overbookedBoth},
		{"a virtual machine whose memory is outside its pod's cgroup", func(w *world) {
			w.fill(600, 0, 0)
			delete(w.Usage.HeldMemory, "db")
			w.Pods[0].Runtime.Class = "kata"
		}, ""},
		{"drained, with room on the other NUMA node of its group", func(w *world) {
			w.fill(100, 800, 0)
			w.db().Memory[0].NUMA = set("0-1")
			w.confine("db", "2-3", "0-1")
			w.Options.Silenced = []kubelet.FindingKind{kubelet.Misaligned}
		}, "note MemoryOverbooked NUMA 0-1"},
		{"a NUMA node whose memory could not be read", func(w *world) {
			w.fill(100, 800, 0)
			delete(w.Usage.AvailableMemory, 0)
		}, ""},
		{"drained under a pod with only its CPUs pinned", func(w *world) {
			w.pinOnlyCPUs(kubelet.Amounts{kubelet.Memory: 600 * mebi})
			w.fill(100, 800, 0)
		}, "note MemoryOverbooked db NUMA 0"},

		{"memory on a NUMA node without CPUs", func(w *world) {
			w.addNUMAWithoutCPUs()
			w.Node.Config.Policy = kubelet.PolicyNone
			blocks := []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: mebi, NUMA: set("2")}}
			w.addAssignments("half", kubelet.ContainerAssignment{Name: "app", Memory: blocks})
			w.run("half", "0-1", "2")
		}, "warning RemoteMemory half memory"},
		{"a NUMA node without CPUs that nobody uses", (*world).addNUMAWithoutCPUs, ""},
		{"CPUs on a NUMA node without memory", func(w *world) {
			w.pinOnlyCPUs(nil)
			w.Node.Machine.NUMA[0].Memory[kubelet.Memory] = 0
			w.reside(0, 50)
		}, "warning RemoteMemory db cpu"},
		{"more hugepages than its NUMA node has", func(w *world) {
			w.pinOnlyCPUs(kubelet.Amounts{pages: 66 * mebi})
		}, "warning RemoteMemory db hugepages-2Mi"},
		{"the same under no policy", func(w *world) {
			w.pinOnlyCPUs(kubelet.Amounts{pages: 66 * mebi})
			w.Node.Config.Policy = kubelet.PolicyNone
		}, "note RemoteMemory db hugepages-2Mi"},
		{"all the hugepages of its NUMA node", func(w *world) { w.pinOnlyCPUs(kubelet.Amounts{pages: 64 * mebi}) }, ""},
		{"two pods that want the same local hugepages", func(w *world) {
			w.pin("vm", "4-5", 0)
			w.confine("web", "0-1", "0-1")
			w.pinOnlyCPUs(kubelet.Amounts{pages: 64 * mebi})
			w.Pods[3].Containers[0].Requests = kubelet.Amounts{pages: 2 * mebi}
		}, "warning RemoteMemory db hugepages-2Mi; warning RemoteMemory vm hugepages-2Mi"},

		{"a pseudo-device that the node lacks", func(w *world) {
			w.Node.Allocations.Devices = []kubelet.Device{{Resource: "devices.kubevirt.io/sev", ID: "sev0"}}
			w.UnhealthyDevices = kubelet.Amounts{"devices.kubevirt.io/sev": 999}
		}, "note UnhealthyDevice devices.kubevirt.io/sev"},
	}
}

func TestMemoryOverbookedNamesWhoHoldsTheMemory(t *testing.T) {
	for want, fill := range map[string]func(*world){
		"124Mi free or reclaimable there, since ns/web holds 800Mi": func(w *world) { w.fill(100, 800, 0) },
		"124Mi free or reclaimable there, since the host holds 700Mi beyond what is reserved for it": func(w *world) {
			w.fill(100, 100, 700)
		},
	} {
		w := healthy()
		fill(w)
		_, result := Run(State{}, w.Input, start)
		fixture.Expect(t, "seen", "about 500Mi still to touch, and "+want, result.Findings[0].Seen)
		fixture.Expect(t, "shortfall", 800*mebi, kubelet.MemoryShortfall(result.Findings, set("0-1")))
	}
}

func TestMemoryOverbookedDoesNotFollowEachSample(t *testing.T) {
	l := newLive(t)
	l.fill(100, 800, 0)
	l.expect(0, "")
	l.expect(29, "")
	l.expect(30, overbookedBoth)
	first := l.result.Findings
	for step, byWeb := range []int64{760, 840, 720, 880} {
		l.fill(100, byWeb, 0)
		l.expect(400*(step+1), overbookedBoth)
		fixture.Expect(t, "the findings after a small change", first, l.result.Findings)
	}

	l.fill(100, 430, 0)
	l.expect(2000, overbookedBoth)
	fixture.Expect(t, "the shortfall after a large one", 430*mebi, l.result.Findings[1].ShortfallBytes)

	l.fill(100, 400, 0)
	l.expect(2010, overbookedBoth)
	l.fill(100, 800, 0)
	l.expect(2060, overbookedBoth)
	l.fill(100, 0, 0)
	l.expect(2070, "warning MemoryOverbooked db NUMA 0")
	l.expect(2130, "")
}

func TestRoutineNotesDoNotCrowdOutADrainedNUMANode(t *testing.T) {
	w := healthy()
	w.loadUntuned(300, 1700)
	w.fill(100, 400, 0)
	_, result := Run(State{}, w.Input, start)
	var kinds []kubelet.FindingKind
	for _, finding := range result.Findings {
		kinds = append(kinds, finding.Kind)
	}
	fixture.Expect(t, "the order", []kubelet.FindingKind{kubelet.MemoryOverbooked, kubelet.HostLoad}, kinds)
}
