package ledger

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// keepGoodCheckpoints falls back on the last good copy of a file that is torn or half written.
func (r *update) keepGoodCheckpoints() {
	last, fresh := r.previous.Checkpoints, r.Checkpoints
	r.next.CheckpointsChanged = r.previous.CheckpointsChanged
	if differs(fresh.CPU, last.CPU) || differs(fresh.Memory, cmp.Or(r.previous.HalfSaved, last.Memory)) {
		r.next.CheckpointsChanged = r.now
	}
	// In a half-saved checkpoint, memory would look lost or be released twice. One that stays so is what the
	// kubelet goes by, and is taken as it is.
	isNewlyHalfSaved := fresh.Memory != nil && fresh.Memory != last.Memory && fresh.Memory.IsHalfSaved() &&
		(last.Memory == nil || !last.Memory.IsHalfSaved())
	if isNewlyHalfSaved && !r.Single && !r.wasReadSince(r.next.CheckpointsChanged.Add(settleTime)) {
		r.next.HalfSaved = fresh.Memory
		fresh.Memory = nil
	}
	r.next.Checkpoints = kubelet.Checkpoints{
		CPU:     cmp.Or(fresh.CPU, last.CPU),
		Memory:  cmp.Or(fresh.Memory, last.Memory),
		Devices: cmp.Or(fresh.Devices, last.Devices),
	}
}

// differs reports whether a file was read, and is not as it was.
func differs[T any](fresh, last *T) bool {
	return fresh != nil && fresh != last && !reflect.DeepEqual(fresh, last)
}

func (r *update) checkpointsSettled() bool {
	return r.Single || r.asOf().Sub(r.next.CheckpointsChanged) >= settleTime
}

func (r *update) awaitsFirstMemoryCheckpoint() bool {
	return r.next.HalfSaved != nil && r.next.Checkpoints.Memory == nil
}

// usesEarlierCopy reports whether a checkpoint that matters is not the one that was just read.
func (r *update) usesEarlierCopy() bool {
	used, fresh := r.next.Checkpoints, r.Checkpoints
	return used.Devices != fresh.Devices ||
		r.next.Managers.CPU == kubelet.ManagerOn && used.CPU != fresh.CPU ||
		r.next.Managers.Memory == kubelet.ManagerOn && used.Memory != fresh.Memory
}

// assessKubelet decides which managers are on, and whether the kubelet is up and has finished starting.
func (r *update) assessKubelet() {
	managers := r.declaredManagers()
	r.kubeletUnavailable = r.PodResources == nil
	if answers := r.PodResources; answers != nil {
		var cpuReady, memoryReady bool
		managers.CPU, cpuReady = observedManager(managers.CPU, !answers.CPUs.IsEmpty(), len(answers.Pods) > 0)
		managers.Memory, memoryReady = observedManager(managers.Memory, len(answers.Memory) > 0, len(answers.Pods) > 0)
		r.next.Managers = managers
		r.kubeletUnavailable = !cpuReady || !memoryReady || r.listLooksPartial() || r.awaitsCopiesAfterRestart()
	}
	r.next.Connected = r.previous.Connected
	r.next.PodsSynced = r.previous.PodsSynced
	if !r.kubeletUnavailable {
		if !r.Times.CopiesPredateKubelet() {
			r.next.Connected = r.Times.Connected
		}
		r.next.PodsSynced = r.PodsSynced
		r.listed = r.PodResources.Pods
		allocatable := *r.PodResources
		allocatable.Pods = nil
		r.next.Allocatable = &allocatable
		return
	}
	r.next.UnavailableSince = r.since(r.previous.UnavailableSince)
	r.next.Allocatable = r.previous.Allocatable
	r.next.Managers = managers
	if r.previous.Allocatable != nil {
		r.next.Managers = r.previous.Managers
	}
}

// awaitsCopiesAfterRestart reports whether a pod could be in no source at all: not yet in the List of a restarted
// kubelet, and admitted too late for the mirror's copies. A stalled mirror has a condition of its own.
func (r *update) awaitsCopiesAfterRestart() bool {
	if r.Single || r.MirrorProblem != "" || !r.Times.CopiesPredateKubelet() {
		return false
	}
	r.readAgainSoon()
	return true
}

// declaredManagers goes by each checkpoint's policy name, or else by the kubelet's configuration.
func (r *update) declaredManagers() Managers {
	managers := Managers{r.Configured.CPUManager, r.Configured.MemoryManager}
	files := r.next.Checkpoints
	if r.Checkpoints.Absent {
		// An operator deletes the files to change a policy, so an earlier copy may name the old policy.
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

// observedManager corrects a manager's declared state by what GetAllocatableResources returns. A
// starting kubelet reports allocatable resources before it lists any pod. So a manager that has
// nothing allocatable while pods are listed is off, unless it was declared on.
func observedManager(declared kubelet.Manager, hasAllocatable, listsPods bool) (manager kubelet.Manager, ready bool) {
	switch {
	case hasAllocatable:
		return kubelet.ManagerOn, true
	case declared == kubelet.ManagerUnknown && listsPods:
		return kubelet.ManagerOff, true
	default:
		return declared, declared == kubelet.ManagerOff
	}
}

// listLooksPartial recognizes a starting kubelet when neither a checkpoint nor an earlier reading
// says which pods have assignments.
func (r *update) listLooksPartial() bool {
	if r.previous.Initialized || r.hasCheckpoints() {
		return false
	}
	if !r.PodsSynced && len(r.PodResources.Pods) == 0 {
		return true
	}
	listed := sets.New[kubelet.PodName]()
	for _, pod := range r.PodResources.Pods {
		listed.Insert(pod.Name)
	}
	return slices.ContainsFunc(r.Pods, func(pod kubelet.Pod) bool {
		return pod.Guaranteed && pod.Phase == kubelet.PodRunning && !listed.Has(pod.Ref.PodName)
	})
}

// cpuCheckpoint returns the CPU checkpoint if the manager is on and the file is of that policy.
func (r *update) cpuCheckpoint() *kubelet.CPUCheckpoint {
	file := r.next.Checkpoints.CPU
	if file != nil && file.Manager == kubelet.ManagerOn && r.next.Managers.CPU == kubelet.ManagerOn {
		return file
	}
	return nil
}

// memoryCheckpoint is like cpuCheckpoint.
func (r *update) memoryCheckpoint() *kubelet.MemoryCheckpoint {
	file := r.next.Checkpoints.Memory
	if file != nil && file.Manager == kubelet.ManagerOn && r.next.Managers.Memory == kubelet.ManagerOn {
		return file
	}
	return nil
}

// hasCheckpoints reports whether every manager that is on has a usable checkpoint.
func (r *update) hasCheckpoints() bool {
	return (r.next.Managers.CPU != kubelet.ManagerOn || r.cpuCheckpoint() != nil) &&
		(r.next.Managers.Memory != kubelet.ManagerOn || r.memoryCheckpoint() != nil)
}
