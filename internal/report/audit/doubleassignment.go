package audit

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

const (
	resetCPUStateRemedy = "Drain the node, stop the kubelet, delete cpu_manager_state from its root, " +
		"and start it again."
	unevenCoresRemedy = "The kubelet can assign a CPU twice while cores have unequal numbers of threads. " +
		"Bring the offline threads back, or turn SMT off on every core. "
	// maxNamed bounds the devices or pods that a finding's text names.
	maxNamed = 4
)

// doubleAssignments finds the CPUs and devices that two pods have, and the reserved CPUs that any pod has.
// It reads the checkpoints and List, because the Allocations give each CPU and device to only one pod.
func doubleAssignments(s *snapshot) []candidate {
	cpus := map[kubelet.PodRef]sets.Set[int]{}
	devices := map[kubelet.PodRef]sets.Set[kubelet.DeviceKey]{}
	for ref, pod := range s.live {
		cpus[ref] = sets.New[int]()
		for _, ofContainer := range s.cpusByContainer(pod) {
			cpus[ref].Insert(ofContainer.List()...)
		}
		devices[ref] = s.devicesOf(pod)
	}
	return slices.Concat(s.cpusHeldTwice(cpus), s.reservedCPUsHeld(cpus), devicesHeldTwice(devices))
}

func (s *snapshot) cpusHeldTwice(held map[kubelet.PodRef]sets.Set[int]) (found []candidate) {
	for pod, others := range otherHolders(held) {
		finding := kubelet.Finding{
			Severity: kubelet.SeverityError,
			Pod:      pod,
			Expected: "one pod for each exclusive CPU",
			Seen:     cpuText(kubelet.NewIDSet(slices.Collect(maps.Keys(others))...)) + " assigned to another pod too",
			Remedy:   resetCPUStateRemedy,
		}
		if hasUnevenCores(s.Node.Machine) {
			finding.Remedy = unevenCoresRemedy + resetCPUStateRemedy
		}
		victims := sortedPods(slices.Concat(slices.Collect(maps.Values(others))...))
		found = append(found, withCause(withVictims(finding, victims), finding.Seen))
	}
	return found
}

func hasUnevenCores(machine kubelet.Machine) bool {
	sizes := sets.New[int]()
	for _, socket := range machine.Sockets {
		for _, core := range socket.Cores {
			sizes.Insert(core.Size())
		}
	}
	return sizes.Len() > 1
}

func (s *snapshot) reservedCPUsHeld(held map[kubelet.PodRef]sets.Set[int]) (found []candidate) {
	reserved := s.Node.ReservedCPUs()
	for pod, cpus := range held {
		misassigned := reserved.Intersection(kubelet.NewIDSet(cpus.UnsortedList()...))
		if misassigned.IsEmpty() {
			continue
		}
		finding := kubelet.Finding{
			Severity: kubelet.SeverityError,
			Pod:      pod,
			Subject:  "reserved CPUs",
			Expected: "no reserved CPU assigned to a pod",
			Seen:     "reserved " + cpuText(misassigned) + " assigned",
			Remedy:   resetCPUStateRemedy,
		}
		found = append(found, withCause(finding, finding.Seen))
	}
	return found
}

// devicesHeldTwice goes by id. A plugin that shares a device, as by time slicing, gives each share an id.
func devicesHeldTwice(held map[kubelet.PodRef]sets.Set[kubelet.DeviceKey]) (found []candidate) {
	for pod, others := range otherHolders(held) {
		ids := map[kubelet.Resource][]string{}
		victims := map[kubelet.Resource][]kubelet.PodRef{}
		for device, holders := range others {
			ids[device.Resource] = append(ids[device.Resource], device.ID)
			victims[device.Resource] = append(victims[device.Resource], holders...)
		}
		for resource, contested := range ids {
			slices.Sort(contested)
			finding := kubelet.Finding{
				Severity: kubelet.SeverityError,
				Pod:      pod,
				Subject:  string(resource),
				Expected: "one pod for each device",
				Seen:     words.FirstFew(contested, maxNamed) + " assigned to another pod too",
				Remedy:   "Delete one of the pods. The kubelet gives its replacement a free device.",
			}
			found = append(found, withCause(withVictims(finding, sortedPods(victims[resource])), finding.Seen))
		}
	}
	return found
}

// otherHolders returns, for each pod that holds something together with other pods, what and with whom.
func otherHolders[T comparable](held map[kubelet.PodRef]sets.Set[T]) map[kubelet.PodRef]map[T][]kubelet.PodRef {
	holders := map[T][]kubelet.PodRef{}
	for pod, items := range held {
		for item := range items {
			holders[item] = append(holders[item], pod)
		}
	}
	contested := map[kubelet.PodRef]map[T][]kubelet.PodRef{}
	for item, pods := range holders {
		if len(pods) == 1 {
			continue
		}
		for i, pod := range pods {
			if contested[pod] == nil {
				contested[pod] = map[T][]kubelet.PodRef{}
			}
			contested[pod][item] = slices.Concat(pods[:i], pods[i+1:])
		}
	}
	return contested
}

func sortedPods(pods []kubelet.PodRef) []kubelet.PodRef {
	return slices.Compact(slices.SortedFunc(slices.Values(pods), kubelet.ComparePodRefs))
}

// cpusByContainer returns the CPUs that the checkpoint or List gives to each container of the pod.
func (s *snapshot) cpusByContainer(pod *kubelet.Pod) map[string]kubelet.IDSet {
	cpus := map[string]kubelet.IDSet{}
	if checkpoint := s.Checkpoints.CPU; checkpoint != nil {
		maps.Copy(cpus, checkpoint.Entries[pod.KubeletUID])
	}
	for _, assignment := range s.Listed[pod.Ref].Containers {
		cpus[assignment.Name] = cpus[assignment.Name].Union(assignment.CPUs)
	}
	return cpus
}

// devicesOf returns the devices that the checkpoint or List gives to any container of the pod.
func (s *snapshot) devicesOf(pod *kubelet.Pod) sets.Set[kubelet.DeviceKey] {
	devices := sets.New[kubelet.DeviceKey]()
	if checkpoint := s.Checkpoints.Devices; checkpoint != nil {
		for _, ofContainer := range checkpoint.Entries[pod.KubeletUID] {
			for _, device := range ofContainer {
				devices.Insert(device.Key())
			}
		}
	}
	for _, assignment := range s.Listed[pod.Ref].Containers {
		for resource, ids := range assignment.Devices {
			for _, id := range ids {
				devices.Insert(kubelet.DeviceKey{Resource: resource, ID: id})
			}
		}
	}
	return devices
}
