package ledger

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// keepGoodCheckpoints falls back on the last good copy of a file that is torn or half written.
func (r *update) keepGoodCheckpoints() {
	last, fresh := r.previous.Checkpoints, r.Checkpoints
	// The memory manager saves its totals and its blocks in two writes. Between them memory
	// would look lost.
	if fresh.Memory != nil && last.Memory != nil && fresh.Memory != last.Memory && !balanced(fresh.Memory) && balanced(last.Memory) {
		if since := r.since(r.previous.UnbalancedSince); r.within(since, settleTime) {
			r.next.UnbalancedSince, fresh.Memory = since, nil
		}
	}
	r.next.Checkpoints = kubelet.Checkpoints{
		CPU: cmp.Or(fresh.CPU, last.CPU), Memory: cmp.Or(fresh.Memory, last.Memory), Devices: cmp.Or(fresh.Devices, last.Devices),
	}
}

func balanced(checkpoint *kubelet.MemoryCheckpoint) bool {
	unexplained := 0
	for _, node := range checkpoint.Nodes {
		unexplained += node.Blocks
	}
	for _, containers := range checkpoint.Entries {
		for _, blocks := range containers {
			for _, block := range blocks {
				unexplained -= block.NUMA.Size()
			}
		}
	}
	return unexplained == 0
}

// assessKubelet decides which managers are on, and whether the kubelet's answers mean anything.
func (r *update) assessKubelet() {
	managers := r.declaredManagers()
	r.kubeletUnavailable = r.PodResources == nil
	if answers := r.PodResources; answers != nil {
		var cpuReady, memoryReady bool
		managers.CPU, cpuReady = observedManager(managers.CPU, !answers.CPUs.IsEmpty(), len(answers.Pods) > 0)
		managers.Memory, memoryReady = observedManager(managers.Memory, len(answers.Memory) > 0, len(answers.Pods) > 0)
		r.next.Managers = managers
		r.kubeletUnavailable = !cpuReady || !memoryReady || r.listLacksUnseededPod()
	}
	if !r.kubeletUnavailable {
		offer := *r.PodResources
		r.listed, offer.Pods = offer.Pods, nil
		r.next.Allocatable = &offer
		return
	}
	r.next.UnavailableSince = r.since(r.previous.UnavailableSince)
	r.next.Allocatable, r.next.Managers = r.previous.Allocatable, managers
	if r.previous.Allocatable != nil {
		r.next.Managers = r.previous.Managers
	}
}

func (r *update) declaredManagers() Managers {
	managers := Managers{r.Configured.CPUManager, r.Configured.MemoryManager}
	files := r.next.Checkpoints
	if r.Checkpoints.Absent {
		// The files are deleted to change a policy, so an earlier copy says nothing of it.
		files = r.Checkpoints
	}
	if files.CPU != nil {
		managers.CPU = files.CPU.Manager
	}
	if files.Memory != nil {
		managers.Memory = files.Memory.Manager
	}
	return managers
}

// observedManager squares what is declared of a manager with what the kubelet offers. A starting
// kubelet makes its offer before it lists any pod.
func observedManager(declared kubelet.Manager, offers, listsPods bool) (manager kubelet.Manager, ready bool) {
	switch {
	case offers:
		return kubelet.ManagerOn, true
	case declared == kubelet.ManagerUnknown && listsPods:
		return kubelet.ManagerOff, true
	default:
		return declared, declared == kubelet.ManagerOff
	}
}

// listLacksUnseededPod catches a starting kubelet when there is no checkpoint to seed the holders.
func (r *update) listLacksUnseededPod() bool {
	if r.previous.Initialized || r.hasCheckpoints() {
		return false
	}
	return !r.PodsSynced && len(r.PodResources.Pods) == 0 || slices.ContainsFunc(r.Pods, func(pod kubelet.Pod) bool {
		return pod.Guaranteed && pod.Phase == kubelet.PodRunning &&
			!slices.ContainsFunc(r.PodResources.Pods, func(listed kubelet.ListedPod) bool { return listed.Name == pod.Ref.PodName })
	})
}

// cpuCheckpoint returns the CPU checkpoint if the manager is on and the file is of that policy.
func (r *update) cpuCheckpoint() *kubelet.CPUCheckpoint {
	if file := r.next.Checkpoints.CPU; file != nil && file.Manager == kubelet.ManagerOn && r.next.Managers.CPU == kubelet.ManagerOn {
		return file
	}
	return nil
}

// memoryCheckpoint is like cpuCheckpoint.
func (r *update) memoryCheckpoint() *kubelet.MemoryCheckpoint {
	if file := r.next.Checkpoints.Memory; file != nil && file.Manager == kubelet.ManagerOn && r.next.Managers.Memory == kubelet.ManagerOn {
		return file
	}
	return nil
}

// hasCheckpoints reports whether every manager that is on has a usable checkpoint.
func (r *update) hasCheckpoints() bool {
	return (r.next.Managers.CPU != kubelet.ManagerOn || r.cpuCheckpoint() != nil) &&
		(r.next.Managers.Memory != kubelet.ManagerOn || r.memoryCheckpoint() != nil)
}
