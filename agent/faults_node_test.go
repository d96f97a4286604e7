package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

// This file is the kubelet of TestCompoundFaults. It changes its answers and writes its checkpoints in the steps of
// the real one: HandlePodAdditions in kubelet.go, and Allocate in each of the three managers.

const (
	nic            = kubelet.Resource("example.com/nic")
	containerBytes = 64 << 20
)

// simulatedNode is the truth, which the agent sees only in part and late.
type simulatedNode struct {
	machine kubelet.Machine
	// empty is the kubelet's state without pods. Its Memory is nil if the memory manager is off.
	empty fakekubelet.State
	// pods is every pod that was ever bound, in the order of admission.
	pods []*simulatedPod
	// files is the checkpoints, by name.
	files map[string][]byte
	// slowFile is the one that a slow disk delays.
	slowFile string

	// process counts the kubelet's starts.
	process int
	// started is the time of the last one.
	started time.Time
	// The stages of a restart.
	down, managersStarting, pluginAway bool
	// sharedPool is the cpuset that the reconcile loop last gave to containers without exclusive CPUs.
	sharedPool kubelet.IDSet
}

type simulatedPod struct {
	// object is the pod as its kubelet would report it.
	object kubelet.Pod
	// held is what the managers have assigned so far, and not yet released.
	held []kubelet.ContainerAssignment
	// active is set from the start of the pod's admission until it is refused or ends.
	active bool
	// listed is like active, but a restarted kubelet first has to hear of the pod again.
	listed bool
	// admitted is when the admission succeeded, or zero.
	admitted           time.Time
	hasCgroup, deleted bool
}

func (s *simulation) setUpNode() {
	n := &s.node
	n.machine.Sockets = []kubelet.Socket{{ID: 0}}
	for id := range 2 {
		var cpus []int
		for cpu := 12 * id; cpu < 12*(id+1); cpu++ {
			cpus = append(cpus, cpu)
			n.machine.Sockets[0].Cores = append(n.machine.Sockets[0].Cores, kubelet.NewIDSet(cpu))
		}
		n.machine.NUMA = append(n.machine.NUMA, kubelet.NUMANode{
			ID: id, CPUs: kubelet.NewIDSet(cpus...), Sockets: []int{0}, Memory: kubelet.Amounts{kubelet.Memory: 8 << 30},
		})
	}
	n.empty = fakekubelet.NewState(n.machine)
	if s.percent(35) {
		s.note("the memory manager is off")
		n.empty.Memory = nil
	}
	for i := range 8 {
		device := kubelet.Device{Resource: nic, ID: fmt.Sprint("nic", i), NUMA: kubelet.NewIDSet(i / 4)}
		n.empty.Devices = append(n.empty.Devices, device)
	}
	n.sharedPool = n.machine.CPUs()
	n.slowFile = podresources.CPUCheckpointName
	if n.empty.Memory != nil && s.percent(70) {
		n.slowFile = podresources.MemoryCheckpointName
	}
	n.files = map[string][]byte{
		podresources.CPUCheckpointName:    n.empty.CPUCheckpoint(),
		podresources.MemoryCheckpointName: n.empty.MemoryCheckpoint(),
		podresources.DeviceCheckpointName: n.empty.DeviceCheckpoint(),
	}
}

// state returns what the managers hold now.
func (n *simulatedNode) state() fakekubelet.State {
	state := n.empty
	for _, pod := range n.pods {
		ref := pod.object.Ref
		held := fakekubelet.Pod{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID, Containers: slices.Clone(pod.held)}
		if pod.listed {
			state.Pods = append(state.Pods, held)
		} else {
			state.Ended = append(state.Ended, held)
		}
	}
	return state
}

// runKubelet is the kubelet's main loop, which does one thing at a time.
func (s *simulation) runKubelet(until time.Time) {
	for inForce(until) {
		switch choice := s.random.IntN(100); {
		case choice < 55:
			pod := s.bindPod()
			s.sleep(s.upTo(20 * time.Millisecond))
			s.admit(pod)
		case choice < 88:
			s.endPod()
		default:
			s.restartKubelet()
		}
		if s.percent(60) {
			s.sleep(s.upTo(1500 * time.Millisecond))
		}
	}
}

// bindPod draws a pod, which may have init containers that take more than the others.
func (s *simulation) bindPod() *simulatedPod {
	name := kubelet.PodName{Namespace: "ns", Name: fmt.Sprint("pod", len(s.node.pods))}
	uid := "uid-" + name.Name
	pod := &simulatedPod{object: kubelet.Pod{
		Ref: kubelet.PodRef{PodName: name, UID: uid}, KubeletUID: uid,
		Phase: kubelet.PodPending, Guaranteed: s.percent(80), Created: time.Now(),
	}}
	inits := s.random.IntN(3)
	for i := range inits + 1 + s.random.IntN(2) {
		container := kubelet.Container{Name: fmt.Sprint("c", i), Init: i < inits}
		container.MilliCPU = []int64{100, 100, 1000, 2000, 4000}[s.random.IntN(5)]
		container.Requests = kubelet.Amounts{kubelet.Memory: containerBytes}
		if s.percent(20) {
			container.Requests[nic] = 1
		}
		pod.object.Containers = append(pod.object.Containers, container)
		pod.held = append(pod.held, kubelet.ContainerAssignment{Name: container.Name, Init: container.Init})
	}
	s.node.pods = append(s.node.pods, pod)
	return pod
}

func (s *simulation) admit(pod *simulatedPod) {
	s.note("the kubelet begins to admit %s", pod.object.Ref.Name)
	pod.active, pod.listed = true, true
	s.pauseBetweenWrites()
	s.removeStaleState()
	numa := s.node.machine.NUMA[s.random.IntN(2)]
	for i := range pod.held {
		if !s.assignDevice(pod, i, numa) || !s.assignCPUs(pod, i, numa) {
			s.note("the kubelet refuses %s", pod.object.Ref.Name)
			s.terminate(pod)
			return
		}
		s.assignMemory(pod, i, numa)
	}
	pod.admitted = time.Now()
	s.note("the kubelet has admitted %s: %s", pod.object.Ref.Name, describeAssignments(pod.held))
	s.spawn(func() { s.startPod(pod) })
}

func (s *simulation) assignDevice(pod *simulatedPod, container int, numa kubelet.NUMANode) (assigned bool) {
	if pod.object.Containers[container].Requests[nic] == 0 {
		return true
	}
	free := slices.IndexFunc(s.node.empty.Devices, func(device kubelet.Device) bool {
		return device.NUMA.Contains(numa.ID) && !s.node.isHeld(device)
	})
	if free < 0 {
		return false
	}
	if s.percent(15) {
		s.note("the device plugin is slow")
		s.sleep(s.upTo(3 * time.Second))
	}
	pod.held[container].Devices = map[kubelet.Resource][]string{nic: {s.node.empty.Devices[free].ID}}
	s.pauseBetweenWrites()
	s.write(podresources.DeviceCheckpointName, s.node.state().DeviceCheckpoint())
	return true
}

func (n *simulatedNode) isHeld(device kubelet.Device) bool {
	return slices.ContainsFunc(n.pods, func(pod *simulatedPod) bool {
		return slices.ContainsFunc(pod.held, func(held kubelet.ContainerAssignment) bool {
			return slices.Contains(held.Devices[nic], device.ID)
		})
	})
}

func (n *simulatedNode) heldCPUs() (cpus kubelet.IDSet) {
	for _, pod := range n.pods {
		cpus = cpus.Union(kubelet.PodAssignment{Containers: pod.held}.CPUs())
	}
	return cpus
}

// assignCPUs first reuses the CPUs of the pod's init containers.
func (s *simulation) assignCPUs(pod *simulatedPod, container int, numa kubelet.NUMANode) (assigned bool) {
	wanted := int(pod.object.Containers[container].MilliCPU / 1000)
	if !pod.object.Guaranteed || wanted == 0 {
		return true
	}
	reusable := kubelet.PodAssignment{Containers: pod.held}.InitOnlyCPUs()
	free := numa.CPUs.Intersection(s.node.empty.CPUs).Difference(s.node.heldCPUs())
	candidates := append(reusable.List(), free.List()...)
	if len(candidates) < wanted {
		return false
	}
	before := s.node.state().CPUCheckpoint()
	pod.held[container].CPUs = kubelet.NewIDSet(candidates[:wanted]...)
	after := s.node.state().CPUCheckpoint()
	assignment := pod.held[container].CPUs

	pod.held[container].CPUs = kubelet.IDSet{}
	s.writeHalf(podresources.CPUCheckpointName, s.withEntriesOf(before, after))
	pod.held[container].CPUs = assignment
	s.write(podresources.CPUCheckpointName, after)
	return true
}

// assignMemory saves the totals, then the container's block, and then what is left of an init container's block.
func (s *simulation) assignMemory(pod *simulatedPod, container int, numa kubelet.NUMANode) {
	if !pod.object.Guaranteed || s.node.empty.Memory == nil {
		return
	}
	block := func(bytes int64) []kubelet.MemoryBlock {
		return []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: bytes, NUMA: kubelet.NewIDSet(numa.ID)}}
	}
	stages := [][]kubelet.ContainerAssignment{pod.held, slices.Clone(pod.held)}
	stages[1][container].Memory = block(containerBytes)
	if container > 0 && pod.held[container-1].Init {
		stages = append(stages, slices.Clone(stages[1]))
		stages[2][container-1].Memory = block(0)
	}
	pod.held = stages[len(stages)-1]
	totals := s.node.state().MemoryCheckpoint()
	for _, pod.held = range stages[:len(stages)-1] {
		s.writeHalf(podresources.MemoryCheckpointName, s.withEntriesOf(s.node.state().MemoryCheckpoint(), totals))
	}
	pod.held = stages[len(stages)-1]
	s.write(podresources.MemoryCheckpointName, totals)
}

// removeStaleState releases what ended pods hold. The device manager does not save that.
func (s *simulation) removeStaleState() {
	for _, pod := range s.node.pods {
		if pod.active || pod.held == nil {
			continue
		}
		before := s.node.state()
		pod.held = nil
		s.writeHalf(podresources.CPUCheckpointName, s.withEntriesOf(s.node.state().CPUCheckpoint(), before.CPUCheckpoint()))
		s.write(podresources.CPUCheckpointName, s.node.state().CPUCheckpoint())
		s.saveReleasedMemory(before)
	}
}

func (s *simulation) saveReleasedMemory(before fakekubelet.State) {
	after := s.node.state().MemoryCheckpoint()
	s.writeHalf(podresources.MemoryCheckpointName, s.withEntriesOf(after, before.MemoryCheckpoint()))
	s.write(podresources.MemoryCheckpointName, after)
}

// withEntriesOf returns a checkpoint between two writes: the entries of one, and the totals of the other.
func (s *simulation) withEntriesOf(entries, totals []byte) []byte {
	var from, mixed map[string]json.RawMessage
	fixture.Must(s.t, json.Unmarshal(entries, &from))
	fixture.Must(s.t, json.Unmarshal(totals, &mixed))
	mixed["entries"] = from["entries"]
	encoded, err := json.Marshal(mixed)
	fixture.Must(s.t, err)
	return encoded
}

func (s *simulation) write(name string, content []byte) {
	s.node.files[name] = content
	s.signalFileChange()
	s.pauseBetweenWrites()
}

// writeHalf writes a file that the kubelet itself would reject. A slow disk keeps it there for longer.
func (s *simulation) writeHalf(name string, content []byte) {
	s.write(name, content)
	if inForce(s.faults.slowDisk) && name == s.node.slowFile {
		s.sleep(s.upTo(700 * time.Millisecond))
	}
}

func (s *simulation) pauseBetweenWrites() { s.sleep(s.upTo(15 * time.Millisecond)) }

// startPod is the pod's worker.
func (s *simulation) startPod(pod *simulatedPod) {
	s.sleep(s.upTo(200 * time.Millisecond))
	pod.hasCgroup = pod.active
	s.sleep(s.upTo(500 * time.Millisecond))
	pod.object.Admitted = true
	s.sleep(s.upTo(2 * time.Second))
	if !pod.active {
		return
	}
	pod.object.Phase = kubelet.PodRunning
	pod.object.Containers = slices.Clone(pod.object.Containers)
	for i := range pod.object.Containers {
		container := &pod.object.Containers[i]
		container.ID = pod.object.Ref.Name + container.Name
		container.Running = !container.Init
		container.Exited = container.Init
	}
}

func (s *simulation) endPod() {
	active := slices.DeleteFunc(slices.Clone(s.node.pods), func(pod *simulatedPod) bool { return !pod.active })
	if len(active) > 0 {
		pod := active[s.random.IntN(len(active))]
		s.note("%s ends", pod.object.Ref.Name)
		s.terminate(pod)
	}
}

// terminate takes the pod out of List at once. Its cgroup goes later, and the API server hears of it later still.
func (s *simulation) terminate(pod *simulatedPod) {
	pod.active, pod.listed = false, false
	s.spawn(func() {
		s.sleep(s.upTo(time.Second))
		pod.hasCgroup = false
		s.sleep(s.upTo(4 * time.Second))
		pod.object.Phase = kubelet.PodFailed
		s.sleep(s.upTo(time.Second))
		pod.deleted = true
	})
}

// restartKubelet goes through the stages of a start. The kubelet hears of its pods in another order than before.
func (s *simulation) restartKubelet() {
	n := &s.node
	s.note("the kubelet stops")
	n.down, n.managersStarting, n.pluginAway = true, true, true
	for _, pod := range n.pods {
		pod.listed = false
	}
	s.sleep(s.upTo(2 * time.Second))
	n.down = false
	n.process++
	n.started = time.Now()
	s.sleep(s.upTo(300 * time.Millisecond))
	n.managersStarting = false
	for _, i := range s.random.Perm(len(n.pods)) {
		if pod := n.pods[i]; pod.active {
			s.sleep(s.upTo(300 * time.Millisecond))
			pod.listed = true
		}
	}
	n.pluginAway = false
	s.note("the kubelet has started")
}

// runReconcileLoop moves the containers of the shared pool off exclusive CPUs. A busy runtime makes a pass slow.
func (s *simulation) runReconcileLoop() {
	for !s.over {
		s.sleep(10*time.Second + s.upTo(15*time.Second))
		s.node.sharedPool = s.node.machine.CPUs().Difference(s.node.heldCPUs())
	}
}
