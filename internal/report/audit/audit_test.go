package audit

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const mebi = 1 << 20

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func set(list string) kubelet.IDSet {
	ids, err := kubelet.ParseIDSet(list)
	if err != nil {
		panic(err)
	}
	return ids
}

func ref(name string) kubelet.PodRef {
	return kubelet.PodRef{PodName: kubelet.PodName{Namespace: "ns", Name: name}, UID: "api-" + name}
}

// world is a node whose sources can be edited together or one at a time.
type world struct{ Input }

// healthy has two NUMA nodes of eight CPUs in cores of two, with 0-1 reserved. Pod db has CPUs 2-3
// and memory on node 0, cache has 8-9 and node 1, and web is shared. Each has one container, app.
func healthy() *world {
	w := &world{Input{Complete: true, Single: true, Listed: map[kubelet.PodRef]kubelet.ListedPod{}}}
	w.Node.Config = kubelet.Config{
		Policy:        kubelet.PolicySingleNUMANode,
		CPUManager:    kubelet.ManagerOn,
		MemoryManager: kubelet.ManagerOn,
		ReservedCPUs:  set("0-1"),
	}
	w.Node.Allocations = &kubelet.Allocations{CPUs: set("2-15")}
	w.Checkpoints.CPU = &kubelet.CPUCheckpoint{
		Manager: kubelet.ManagerOn,
		Shared:  set("0-15"),
		Entries: kubelet.Entries[kubelet.IDSet]{},
	}
	w.Checkpoints.Memory = &kubelet.MemoryCheckpoint{
		Manager: kubelet.ManagerOn,
		Total:   map[int]kubelet.Amounts{},
		Entries: kubelet.Entries[[]kubelet.MemoryBlock]{},
	}
	w.Cgroups = &hoststate.Cgroups{Pods: map[string]hoststate.PodCgroup{}}
	w.Usage = &hoststate.Usage{Resident: kubelet.Entries[map[int]int64]{}, FreeHugepages: map[int]kubelet.Amounts{}}
	size := func() kubelet.Amounts { return kubelet.Amounts{"memory": 1024 * mebi, "hugepages-2Mi": 64 * mebi} }
	for id, cpus := range []string{"0-7", "8-15"} {
		socket := kubelet.Socket{ID: id}
		for cpu := 8 * id; cpu < 8*id+8; cpu += 2 {
			socket.Cores = append(socket.Cores, kubelet.NewIDSet(cpu, cpu+1))
		}
		w.Node.Machine.Sockets = append(w.Node.Machine.Sockets, socket)
		w.Node.Machine.NUMA = append(w.Node.Machine.NUMA, kubelet.NUMANode{ID: id, CPUs: set(cpus), Memory: size()})
		w.Node.Allocations.Memory = append(
			w.Node.Allocations.Memory,
			kubelet.NodeMemory{NUMA: id, Group: kubelet.NewIDSet(id), Allocatable: size(), Free: size()},
		)
		w.Checkpoints.Memory.Total[id], w.Usage.FreeHugepages[id] = size(), kubelet.Amounts{"hugepages-2Mi": 64 * mebi}
	}
	w.Checkpoints.Memory.Nodes = w.Node.Allocations.Memory
	w.pin("db", "2-3", 0)
	w.pin("cache", "8-9", 1)
	w.run("web", "0-1,4-7,10-15", "0-1")
	return w
}

// run starts a pod. Its sandbox spans the machine, as a real one does.
func (w *world) run(name, cpus, mems string) {
	w.Pods = append(w.Pods, kubelet.Pod{
		Ref:        ref(name),
		KubeletUID: name,
		Phase:      kubelet.PodRunning,
		Containers: []kubelet.Container{{Name: "app", ID: "id", Running: true}},
	})
	w.Cgroups.Pods[name] = hoststate.PodCgroup{
		Containers: map[string]hoststate.ContainerCgroup{"sandbox": {CPUs: set("0-15"), Mems: set("0-1")}},
	}
	w.confine(name, cpus, mems)
}

func (w *world) confine(name, cpus, mems string) {
	w.Cgroups.Pods[name].Containers["id"] = hoststate.ContainerCgroup{CPUs: set(cpus), Mems: set(mems)}
}

// pin admits and starts a pod. It leaves the shared containers where they are.
func (w *world) pin(name, cpus string, numa int) {
	blocks := []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: 100 * mebi, NUMA: kubelet.NewIDSet(numa)}}
	assignment := kubelet.ContainerAssignment{Name: "app", CPUs: set(cpus), Memory: blocks}
	w.Node.Allocations.Pods = append(
		w.Node.Allocations.Pods,
		kubelet.PodAssignment{Pod: ref(name), Containers: []kubelet.ContainerAssignment{assignment}},
	)
	w.Listed[ref(name)] = kubelet.ListedPod{
		Name:       ref(name).PodName,
		Containers: []kubelet.ContainerAssignment{assignment},
	}
	w.Node.Allocations.Memory[numa].Free[kubelet.Memory] -= 100 * mebi
	w.Node.Allocations.Memory[numa].Blocks++
	w.Checkpoints.CPU.Shared = w.Checkpoints.CPU.Shared.Difference(set(cpus))
	w.Checkpoints.CPU.Entries[name] = map[string]kubelet.IDSet{"app": set(cpus)}
	w.Checkpoints.Memory.Entries[name] = map[string][]kubelet.MemoryBlock{"app": blocks}
	w.run(name, cpus, blocks[0].NUMA.String())
}

func (w *world) db() *kubelet.ContainerAssignment { return &w.Node.Allocations.Pods[0].Containers[0] }

func (w *world) giveDevice(numa string) {
	w.Node.Allocations.Devices = []kubelet.Device{{Resource: "a.io/gpu", ID: "g", NUMA: set(numa)}}
	w.db().Devices = map[kubelet.Resource][]string{"a.io/gpu": {"g"}}
}

func (w *world) claim(numa string) {
	devices := kubelet.ClaimedDevices{Driver: "dra.a.io", Names: []string{"d"}, NUMA: set(numa)}
	w.Node.DRA.Containers = []kubelet.ContainerClaims{{Pod: ref("db"), Container: "app", Devices: []kubelet.ClaimedDevices{devices}}}
}

func (w *world) reside(local, remote int64) {
	w.Usage.Resident["db"] = map[string]map[int]int64{"id": {0: local * mebi, 1: remote * mebi}}
}

func (w *world) addInit(assignment kubelet.ContainerAssignment, exited bool) {
	assignment.Name, assignment.Init = "init", true
	w.Node.Allocations.Pods[0].Containers = append(w.Node.Allocations.Pods[0].Containers, assignment)
	w.Pods[0].Containers = append(w.Pods[0].Containers, kubelet.Container{Name: "init", Init: true, Exited: exited})
	w.Checkpoints.CPU.Shared = w.Checkpoints.CPU.Shared.Difference(assignment.CPUs)
	w.Checkpoints.CPU.Entries["db"]["init"] = assignment.CPUs
	w.confine("web", w.Checkpoints.CPU.Shared.String(), "0-1")
}

// spread starts a pod with the given CPUs and no pinned memory.
func (w *world) spread(cpus string) {
	assignment := kubelet.ContainerAssignment{Name: "app", CPUs: set(cpus)}
	w.addAssignments("wide", assignment)
	w.run("wide", cpus, "0-1")
}

func (w *world) addAssignments(name string, containers ...kubelet.ContainerAssignment) {
	w.Node.Allocations.Pods = append(
		w.Node.Allocations.Pods,
		kubelet.PodAssignment{Pod: ref(name), Containers: containers},
	)
	w.Listed[ref(name)] = kubelet.ListedPod{Name: ref(name).PodName, Containers: containers}
	w.Checkpoints.CPU.Entries[name] = map[string]kubelet.IDSet{}
	for _, container := range containers {
		w.Checkpoints.CPU.Entries[name][container.Name] = container.CPUs
		w.Checkpoints.CPU.Shared = w.Checkpoints.CPU.Shared.Difference(container.CPUs)
	}
	w.confine("web", w.Checkpoints.CPU.Shared.String(), "0-1")
}

// podLevel starts a pod that as a whole has the CPUs 4-7 and memory on node 0. Its container app has the
// CPUs 4-5 to itself, and its container side, which may use the given memory nodes, has the rest.
func (w *world) podLevel(sideMems string) {
	blocks := []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: 100 * mebi, NUMA: set("0")}}
	w.addAssignments("whole",
		kubelet.ContainerAssignment{CPUs: set("4-7"), Memory: blocks},
		kubelet.ContainerAssignment{Name: "app", CPUs: set("4-5")},
		kubelet.ContainerAssignment{Name: "side", CPUs: set("6-7")})
	w.Node.Allocations.Memory[0].Free[kubelet.Memory] -= 100 * mebi
	w.Node.Allocations.Memory[0].Blocks++
	w.Checkpoints.Memory.Entries["whole"] = map[string][]kubelet.MemoryBlock{"": blocks}
	w.run("whole", "4-5", "0")
	pod := &w.Pods[len(w.Pods)-1]
	pod.Containers = append(pod.Containers, kubelet.Container{Name: "side", ID: "side", Running: true})
	w.Cgroups.Pods["whole"].Containers["side"] = hoststate.ContainerCgroup{CPUs: set("6-7"), Mems: set(sideMems)}
}

func (w *world) setPolicy(policy kubelet.TopologyPolicy, scope kubelet.TopologyScope) {
	w.Node.Config.Policy = policy
	w.Node.Config.Scope = scope
}

func summary(findings []kubelet.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(
			lines,
			strings.Join(strings.Fields(string(f.Severity)+" "+string(f.Kind)+" "+f.Pod.Name+" "+f.Subject), " "),
		)
	}
	return strings.Join(lines, "; ")
}

// plantedCase is an edit of a healthy node, and the summary of the findings that it must give.
type plantedCase struct {
	name string
	edit func(*world)
	want string
}

func TestEachKindAndItsNearMiss(t *testing.T) {
	const cpuRisk, memoryRisk = "warning RestartRisk cpu_manager_state", "warning RestartRisk memory_manager_state"
	planted := map[kubelet.FindingKind]bool{}
	for _, c := range slices.Concat(kernelCases(), assignmentCases(), memoryCases(), hostLoadCases(), []plantedCase{
		{"healthy, with wide sandboxes", func(*world) {}, ""},

		{"narrowed", func(w *world) { w.confine("db", "2", "0") }, "error CPUDrift db"},
		{"widened over another pod", func(w *world) {
			w.confine("db", "0-15", "0")
		}, "error CPUDrift db; error Intrusion db"},
		{"drift of a container that has stopped", func(w *world) {
			w.confine("db", "0-15", "0-1")
			w.Pods[0].Containers[0].Running = false
		}, ""},
		{"a cpuset that could not be read", func(w *world) { w.confine("db", "", "") }, ""},
		{"drift that is silenced", func(w *world) {
			w.confine("db", "2", "0")
			w.Options.Silenced = []kubelet.FindingKind{kubelet.CPUDrift}
		}, ""},

		{"other memory nodes", func(w *world) { w.confine("db", "2-3", "0-1") }, "error MemoryDrift db"},
		{"other memory nodes, without exclusive CPUs", func(w *world) {
			w.pin("half", "", 0)
			w.confine("half", "0-1", "1")
		}, "error MemoryDrift half"},
		{"all memory nodes, with none assigned", func(w *world) {
			w.db().Memory = nil
			w.confine("db", "2-3", "0-1")
		}, ""},

		{"a shared container on exclusive CPUs", func(w *world) {
			w.confine("web", "0-2", "0-1")
		}, "error Intrusion web"},
		{"a debug container on exclusive CPUs", func(w *world) {
			w.Pods[2].Ephemeral = []kubelet.Container{{Name: "debug", ID: "sandbox", Running: true}}
		}, "error Intrusion web"},
		{"a container on its own pod's CPUs", func(w *world) {
			side := kubelet.Container{Name: "side", ID: "side", Running: true}
			w.Pods[0].Containers = append(w.Pods[0].Containers, side)
			w.Cgroups.Pods["db"].Containers["side"] = hoststate.ContainerCgroup{CPUs: set("0-7")}
		}, ""},
		{"a pod known by name alone", func(w *world) { w.Node.Allocations.Pods[0].Pod.UID = kubelet.UnknownUID }, ""},

		{"one CPU twice in the checkpoint", func(w *world) {
			w.Checkpoints.CPU.Entries["web"] = map[string]kubelet.IDSet{"app": set("3")}
		}, "error BrokenBooks db; error BrokenBooks web"},
		{"one CPU twice in List", func(w *world) {
			w.Listed[ref("cache")].Containers[0].CPUs = set("3")
		}, "error BrokenBooks cache; error BrokenBooks db"},
		{"one CPU twice, once for an ended pod", func(w *world) {
			w.Checkpoints.CPU.Entries["web"] = map[string]kubelet.IDSet{"app": set("3")}
			w.Pods[2].Phase = kubelet.PodSucceeded
		}, ""},
		{"a reserved CPU assigned", func(w *world) {
			w.Node.Config.ReservedCPUs = set("0-2")
		}, "error BrokenBooks db reserved CPUs; " + cpuRisk},
		{"a CPU reserved by count assigned", func(w *world) {
			w.Node.Config.ReservedCPUs, w.Node.Allocations.CPUs = set(""), set("3-15")
		}, "error BrokenBooks db reserved CPUs; " + cpuRisk},

		{"remote memory", func(w *world) { w.reside(89, 11) }, "warning RemoteMemory db"},
		{"remote memory at the threshold", func(w *world) { w.reside(90, 10) }, ""},
		{"remote memory under a raised threshold", func(w *world) {
			w.reside(60, 40)
			w.Options.RemoteMemoryPercent = 50
		}, ""},
		{"a few remote pages", func(w *world) { w.reside(1, 8) }, ""},
		{"remote memory under best-effort", func(w *world) {
			w.reside(0, 50)
			w.Node.Config.Policy = kubelet.PolicyBestEffort
		}, "note RemoteMemory db"},
		{"remote memory with only CPUs pinned", func(w *world) {
			w.reside(0, 50)
			w.db().Memory = nil
		}, "note RemoteMemory db"},

		{"a far device", func(w *world) { w.giveDevice("1") }, "warning Misaligned db"},
		{"a far device under no policy", func(w *world) {
			w.giveDevice("1")
			w.Node.Config.Policy = kubelet.PolicyNone
		}, "note Misaligned db"},
		{"a device on both nodes", func(w *world) { w.giveDevice("0-1") }, ""},
		{"a device without topology", func(w *world) { w.giveDevice("") }, ""},
		{"a far DRA device", func(w *world) { w.claim("1") }, "warning Misaligned db"},
		{"dra-driver-cpu beside the static policy", func(w *world) { w.Node.DRA.HasCPUDriver = true }, "warning CPUManagerConflict"},
		{"CPUs that dra-driver-cpu has not pinned", func(w *world) {
			cpus := kubelet.ClaimedDevices{Driver: kubelet.CPUDriver, Names: []string{"cpudevnuma000"}, NUMA: set("0")}
			w.Node.DRA.Containers = []kubelet.ContainerClaims{{Pod: ref("web"), Container: "app", Devices: []kubelet.ClaimedDevices{cpus}}}
		}, "error CPUDrift web"},
		{"a near DRA device", func(w *world) { w.claim("0") }, ""},
		{"a DRA device of unknown locality", func(w *world) { w.claim("") }, ""},
		{"a DRA device on its own memory's node", func(w *world) { w.claim("250") }, ""},
		{"devices apart, with the managers off", func(w *world) {
			w.giveDevice("0")
			w.claim("1")
			w.db().CPUs, w.db().Memory, w.Checkpoints = set(""), nil, kubelet.Checkpoints{}
			w.Node.Config.CPUManager, w.Node.Config.MemoryManager = kubelet.ManagerOff, kubelet.ManagerOff
		}, "note Misaligned db"},

		{"CPUs on more nodes than they need", func(w *world) { w.spread("6-7,10-11") }, "warning Misaligned wide"},
		{"the same under restricted", func(w *world) {
			w.spread("6-7,10-11")
			w.setPolicy(kubelet.PolicyRestricted, kubelet.ScopeContainer)
		}, "warning Misaligned wide"},
		{"the same under restricted in pod scope", func(w *world) {
			w.spread("6-7,10-11")
			w.setPolicy(kubelet.PolicyRestricted, kubelet.ScopePod)
		}, "note Misaligned wide"},
		{"the same under best-effort", func(w *world) {
			w.spread("6-7,10-11")
			w.setPolicy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
		}, "note Misaligned wide"},
		{"more CPUs than one node has", func(w *world) {
			w.spread("4-7,10-15")
			w.setPolicy(kubelet.PolicyRestricted, kubelet.ScopeContainer)
		}, ""},

		{"a pod with pod-level resources", func(w *world) { w.podLevel("0") }, ""},
		{"a container outside its pod's memory nodes", func(w *world) { w.podLevel("0-1") }, "error MemoryDrift whole"},
		{"a debug container beside a pod-level assignment", func(w *world) {
			w.podLevel("0")
			w.Pods[3].Ephemeral = []kubelet.Container{{Name: "debug", ID: "debug", Running: true}}
			w.Cgroups.Pods["whole"].Containers["debug"] = hoststate.ContainerCgroup{CPUs: set("0-1"), Mems: set("0-1")}
		}, ""},
		{"a shared container in a pod-level assignment", func(w *world) {
			w.podLevel("0")
			w.confine("web", "0-1,7", "0-1")
		}, "error Intrusion web"},

		{"one hugepage short", func(w *world) {
			w.Usage.FreeHugepages[1]["hugepages-2Mi"] -= 2 * mebi
		}, "warning HugepagesOverbooked NUMA 1 hugepages-2Mi"},
		{"hugepages assigned and not yet touched", func(w *world) {
			w.Checkpoints.Memory = nil
			w.Node.Allocations.Memory[1].Free["hugepages-2Mi"] = 0
		}, ""},
		{"hugepages taken from a group's other node", func(w *world) {
			w.Checkpoints.Memory = nil
			w.Node.Allocations.Memory[0].Group = set("0-1")
			w.Node.Allocations.Memory[1].Group = set("0-1")
			w.Node.Allocations.Memory[0].Free["hugepages-2Mi"], w.Usage.FreeHugepages[1]["hugepages-2Mi"] = 0, 0
		}, ""},

		{"a CPU gone offline", func(w *world) {
			w.Node.Machine.Sockets[1].Cores[3], w.Node.Machine.NUMA[1].CPUs = set("14"), set("8-14")
		}, cpuRisk},
		{"an assigned CPU in the shared pool", func(w *world) { w.Checkpoints.CPU.Shared = set("0-15") }, cpuRisk},
		{"an empty shared pool", func(w *world) { w.Checkpoints.CPU.Shared = set("") }, cpuRisk},
		{"strict reservation newly set", func(w *world) {
			w.Node.Config.CPUOptions = kubelet.Options{"strict-cpu-reservation": "true"}
		}, cpuRisk},
		{"strict reservation in force", func(w *world) {
			w.Node.Config.CPUOptions = kubelet.Options{"strict-cpu-reservation": "true"}
			w.Checkpoints.CPU.Shared = set("4-7,10-15")
		}, ""},
		{"strict reservation in force, with the configuration unknown", func(w *world) {
			w.Node.Config.Policy = kubelet.PolicyUnknown
			w.Node.Config.ReservedCPUs = set("")
			w.Checkpoints.CPU.Shared = set("4-7,10-15")
		}, ""},
		{"a node's memory changed", func(w *world) {
			w.Node.Machine.NUMA[0].Memory[kubelet.Memory] -= 4096
		}, memoryRisk},
		{"a node's memory unreadable", func(w *world) { delete(w.Node.Machine.NUMA[0].Memory, kubelet.Memory) }, ""},
		{"a hugepage pool resized", func(w *world) { w.Node.Machine.NUMA[1].Memory["hugepages-2Mi"] = 0 }, memoryRisk},
		{"a new NUMA node", func(w *world) {
			w.Node.Machine.NUMA = append(w.Node.Machine.NUMA, kubelet.NUMANode{ID: 4})
		}, memoryRisk},
		{"another memory reservation", func(w *world) {
			w.Checkpoints.Memory.SystemReserved = map[int]kubelet.Amounts{}
			w.Node.Config.ReservedMemory = map[int]kubelet.Amounts{0: {"memory": mebi}}
		}, memoryRisk},
		{"lost memory", func(w *world) { w.Checkpoints.Memory.Nodes[1].Free[kubelet.Memory]-- }, memoryRisk},
		{"a block on another group", func(w *world) { w.Checkpoints.Memory.Nodes[1].Group = set("0-1") }, memoryRisk},

		{"half a core", func(w *world) {
			w.pin("odd", "4", 0)
			w.confine("web", "0-1", "0-1")
		}, "note SharedCore odd"},
		{"a whole core", func(w *world) {
			w.pin("even", "4-5", 0)
			w.confine("web", "0-1", "0-1")
		}, ""},

		{"CPUs left behind", func(w *world) {
			w.addInit(kubelet.ContainerAssignment{CPUs: set("2-5")}, true)
		}, "note Stranded db"},
		{"a device left behind", func(w *world) {
			w.addInit(kubelet.ContainerAssignment{Devices: map[kubelet.Resource][]string{"a.io/gpu": {"g"}}}, true)
		}, "note Stranded db"},
		{"an init container that still runs", func(w *world) {
			w.addInit(kubelet.ContainerAssignment{CPUs: set("2-5")}, false)
		}, ""},
		{"an init container's CPUs all reused", func(w *world) {
			w.addInit(kubelet.ContainerAssignment{CPUs: set("2-3")}, true)
		}, ""},

		{"a refused workload", func(w *world) {
			web := Workload{Namespace: "ns", Name: "deployment/web"}
			w.Refused = []RefusedWorkload{{Workload: web, Reasons: []string{kubelet.TopologyAffinityError}}}
		}, "warning Refusals ns/deployment/web"},
	}) {
		w := healthy()
		c.edit(w)
		_, result := Run(State{}, w.Input, start)
		if got := summary(result.Findings); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if failed := result.Condition.Status == kubelet.False; failed != strings.HasPrefix(c.want, "error") {
			t.Errorf("%s: the condition is %+v", c.name, result.Condition)
		}
		for _, finding := range result.Findings {
			planted[finding.Kind] = true
			if finding.Expected == "" || finding.Seen == "" || finding.Remedy == "" || !finding.Since.Equal(start) {
				t.Errorf("%s: incomplete: %+v", c.name, finding)
			}
		}
	}
	missing := slices.DeleteFunc(Kinds(), func(kind kubelet.FindingKind) bool { return planted[kind] })
	if len(missing) > 0 {
		t.Errorf("never planted: %v", missing)
	}
}

func TestDriftNamesBothSetsAndWhoIsHit(t *testing.T) {
	w := healthy()
	w.confine("db", "0-8", "0")
	_, result := Run(State{}, w.Input, start)
	got := result.Findings[0]
	want := kubelet.Finding{
		Kind:      kubelet.CPUDrift,
		Severity:  kubelet.SeverityError,
		Pod:       ref("db"),
		Container: "app",
		Expected:  "CPUs 2-3",
		Seen:      "CPUs 0-8",
		Hurts:     []kubelet.PodName{ref("cache").PodName},
		Since:     start,
		Remedy:    got.Remedy,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCondition(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"True Enforced":              func(*world) {},
		"True NothingPinned":         func(w *world) { w.Node.Allocations.Pods = nil },
		"Unknown CgroupsUnreadable":  func(w *world) { w.Cgroups = nil },
		"Unknown PodsUnknown":        func(w *world) { w.Pods = nil },
		"Unknown ContainersNotFound": func(w *world) { clear(w.Cgroups.Pods) },
		"Unknown AllocationsUnknown": func(w *world) { w.Node.Allocations = nil },
		"False BrokenBooks":          func(w *world) { w.Cgroups, w.Node.Config.ReservedCPUs = nil, set("2") },
	} {
		w := healthy()
		edit(w)
		_, result := Run(State{}, w.Input, time.Time{})
		if string(result.Condition.Status)+" "+result.Condition.Reason != want || result.Condition.Message == "" {
			t.Errorf("want %s, got %+v", want, result.Condition)
		}
	}
}
