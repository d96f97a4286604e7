package ledger

import (
	"maps"
	"math/big"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// charges is the CPUs and devices that are already charged to a pod.
type charges struct {
	// cpus has a bit for each CPU.
	cpus    *big.Int
	devices sets.Set[kubelet.DeviceKey]
}

func newCharges() charges { return charges{new(big.Int), sets.New[kubelet.DeviceKey]()} }

func (c charges) hasCPU(cpu int) bool { return c.cpus.Bit(cpu) == 1 }

func (c charges) add(assignments []kubelet.ContainerAssignment) {
	for _, assignment := range assignments {
		for cpu := range assignment.CPUs.All() {
			c.cpus.SetBit(c.cpus, cpu, 1)
		}
		for resource, ids := range assignment.Devices {
			for _, id := range ids {
				c.devices.Insert(kubelet.DeviceKey{Resource: resource, ID: id})
			}
		}
	}
}

func (c charges) overlap(assignments []kubelet.ContainerAssignment) bool {
	for _, assignment := range assignments {
		for cpu := range assignment.CPUs.All() {
			if c.hasCPU(cpu) {
				return true
			}
		}
		for resource, ids := range assignment.Devices {
			for _, id := range ids {
				if c.devices.Has(kubelet.DeviceKey{Resource: resource, ID: id}) {
					return true
				}
			}
		}
	}
	return false
}

// uncharged returns the assignment without the CPUs and devices that are already charged.
func (c charges) uncharged(assignment kubelet.ContainerAssignment) kubelet.ContainerAssignment {
	if !c.overlap([]kubelet.ContainerAssignment{assignment}) {
		return assignment
	}
	assignment.CPUs = kubelet.NewIDSet(slices.DeleteFunc(assignment.CPUs.List(), c.hasCPU)...)
	var devices []kubelet.Device
	for resource, ids := range assignment.Devices {
		for _, id := range ids {
			if device := (kubelet.Device{Resource: resource, ID: id}); !c.devices.Has(device.Key()) {
				devices = append(devices, device)
			}
		}
	}
	assignment.Devices = kubelet.DeviceIDs(devices)
	return assignment
}

// allocations builds the result. It returns the previous reading's own pointer if nothing differs, which spares
// all later stages their work.
func (r *update) allocations() *kubelet.Allocations {
	charged := newCharges()
	allocations := &kubelet.Allocations{CPUs: r.next.Allocatable.CPUs, Pods: r.chargePods(charged)}
	allocations.HeldButFreeCPUs = r.heldButFreeCPUs()
	allocations.Devices = r.devices(charged.devices)
	if r.next.Managers.Memory == kubelet.ManagerOn {
		r.setMemory(allocations)
	}
	if last := r.previous.Allocations; last != nil && equalAllocations(*last, *allocations) {
		return last
	}
	return allocations
}

func equalAllocations(a, b kubelet.Allocations) bool {
	samePods := slices.EqualFunc(a.Pods, b.Pods, func(x, y kubelet.PodAssignment) bool {
		return x.Pod == y.Pod && kubelet.EqualAssignments(x.Containers, y.Containers)
	})
	a.Pods, b.Pods = nil, nil
	return samePods && reflect.DeepEqual(a, b)
}

// chargePods returns the pods in order. Where two have one CPU or device, the one that is tracked first is charged for it.
func (r *update) chargePods(charged charges) []kubelet.PodAssignment {
	pods := make([]kubelet.PodAssignment, 0, len(r.next.Pods))
	index := make(map[kubelet.PodRef]int, len(r.next.Pods))
	for i := range r.next.Pods {
		tracked := &r.next.Pods[i]
		assignments := r.chargeable(tracked, charged)
		if len(assignments) == 0 {
			continue
		}
		charged.add(assignments)
		// Pods that share a name and have no known UID share one entry.
		if namesake, found := index[tracked.Pod]; found {
			pods[namesake].Containers = slices.Concat(pods[namesake].Containers, assignments)
			continue
		}
		index[tracked.Pod] = len(pods)
		pods = append(pods, kubelet.PodAssignment{Pod: tracked.Pod, Containers: assignments})
	}
	if len(pods) == 0 {
		return nil
	}
	slices.SortFunc(pods, func(a, b kubelet.PodAssignment) int { return kubelet.ComparePodRefs(a.Pod, b.Pod) })
	return pods
}

// chargeable returns those of the pod's assignments that count as allocated. Every admitted pod that a
// manager has handled is published, with an empty assignment if nothing is charged to it. Readers would
// otherwise assume that the kubelet has yet to admit it, and count its requests.
func (r *update) chargeable(tracked *TrackedPod, charged charges) (assignments []kubelet.ContainerAssignment) {
	if tracked.AdmissionPending {
		return nil
	}
	// The usual pod is charged for all that it has, in the very slice that the previous reading published.
	if len(tracked.Assignments) > 0 && !charged.overlap(tracked.Assignments) &&
		!slices.ContainsFunc(tracked.Assignments, r.isOfManagerThatIsOff) {
		return tracked.Assignments
	}
	wasAssigned := false
	for _, assignment := range tracked.Assignments {
		// A pod from before a kubelet restart can have an assignment from a manager that is now off.
		if r.next.Managers.CPU != kubelet.ManagerOn {
			assignment.CPUs = kubelet.IDSet{}
		}
		if r.next.Managers.Memory != kubelet.ManagerOn {
			assignment.Memory = nil
		}
		wasAssigned = wasAssigned || !assignment.IsEmpty()
		assignment = charged.uncharged(assignment)
		if !assignment.IsEmpty() {
			assignments = append(assignments, assignment)
		}
	}
	isListed := tracked.MissingSince.IsZero()
	if len(assignments) == 0 && isListed && (wasAssigned || r.wasAdmittedByManager(r.podByUID[tracked.KubeletUID])) {
		return []kubelet.ContainerAssignment{{}}
	}
	return assignments
}

func (r *update) isOfManagerThatIsOff(assignment kubelet.ContainerAssignment) bool {
	return !assignment.CPUs.IsEmpty() && r.next.Managers.CPU != kubelet.ManagerOn ||
		len(assignment.Memory) > 0 && r.next.Managers.Memory != kubelet.ManagerOn
}

// wasAdmittedByManager reports whether the pod is admitted, and asks for CPUs or memory of a manager that is on.
func (r *update) wasAdmittedByManager(pod *kubelet.Pod) bool {
	if pod == nil || !pod.Guaranteed || pod.Phase == kubelet.PodPending && !pod.Admitted {
		return false
	}
	return slices.ContainsFunc(pod.Request(r.Configured.Features()).Containers, func(request kubelet.Request) bool {
		return request.CPUs > 0 && r.next.Managers.CPU == kubelet.ManagerOn ||
			len(request.Memory) > 0 && r.next.Managers.Memory == kubelet.ManagerOn
	})
}

// devices returns the healthy devices and the assigned ones. GetAllocatableResources leaves out an
// assigned device that has turned unhealthy, or whose plugin has not registered again.
func (r *update) devices(held sets.Set[kubelet.DeviceKey]) []kubelet.Device {
	known := make(map[kubelet.DeviceKey]kubelet.Device, len(r.next.Allocatable.Devices))
	for _, device := range r.next.Allocatable.Devices {
		known[device.Key()] = device
	}
	addHeld := func(devices []kubelet.Device) {
		for _, device := range devices {
			if _, found := known[device.Key()]; !found && held.Has(device.Key()) {
				device.Unhealthy = true
				known[device.Key()] = device
			}
		}
	}
	addHeld(r.next.Allocatable.HeldDevices)
	addHeld(r.previous.Devices)
	if file := r.next.Checkpoints.Devices; file != nil && len(held) > 0 {
		for _, tracked := range r.next.Pods {
			for _, assignment := range tracked.Assignments {
				addHeld(file.Entries[tracked.KubeletUID][assignment.Name])
			}
		}
	}
	devices := slices.SortedFunc(maps.Values(known), kubelet.CompareDevices)
	r.next.Devices = slices.DeleteFunc(slices.Clone(devices), func(d kubelet.Device) bool { return !held.Has(d.Key()) })
	return devices
}

// heldButFreeCPUs finds the CPUs of live pods that are also in the shared pool, or will be once the ended
// pods are released. It takes every CPU set from the checkpoint and none from List, so that a checkpoint
// that lags behind List cannot produce a false result.
func (r *update) heldButFreeCPUs() kubelet.IDSet {
	file := r.cpuCheckpoint()
	if file == nil {
		return kubelet.IDSet{}
	}
	changed := sets.New[string]()
	for tracked := range r.changedPods(r.next.Pods) {
		changed.Insert(tracked.KubeletUID)
	}
	isLive := func(uid string) bool { return r.unchanged.Has(uid) || changed.Has(uid) }
	free := file.Shared
	for uid := range r.next.Departed {
		if !isLive(uid) {
			free = free.Union(file.ReleasedWith(uid))
		}
	}
	var both kubelet.IDSet
	for uid, containers := range file.Entries {
		for _, cpus := range containers {
			if common := cpus.Intersection(free); !common.IsEmpty() && isLive(uid) {
				both = both.Union(common)
			}
		}
	}
	return both
}
