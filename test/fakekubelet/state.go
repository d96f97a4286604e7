// Package fakekubelet stands in for a kubelet, for speed and for faults. It says and writes what
// the recordings show a real one does.
package fakekubelet

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/kubelet"
)

// Pod is a pod that the kubelet has admitted.
type Pod struct {
	Namespace, Name, UID string
	Containers           []kubelet.ContainerAssignment
}

// State is a kubelet's state under the static policies.
type State struct {
	// CPUs, Memory and Devices are what it can hand out. It does not offer an Unhealthy device.
	// With a nil Memory, its memory manager is off.
	CPUs    kubelet.IDSet
	Memory  map[int]kubelet.Amounts
	Devices []kubelet.Device
	// Pods are active. Ended ones stay in the checkpoints until the next admission.
	Pods, Ended []Pod
}

// NewState returns the state of an empty node whose first two CPUs are reserved.
func NewState(machine kubelet.Machine) State {
	state := State{CPUs: machine.CPUs().Difference(kubelet.NewIDSet(0, 1)), Memory: map[int]kubelet.Amounts{}}
	for _, node := range machine.NUMA {
		state.Memory[node.ID] = maps.Clone(node.Memory)
		for resource, pool := range node.Memory {
			if resource.IsHugepages() {
				state.Memory[node.ID][kubelet.Memory] -= pool
			}
		}
	}
	return state
}

// Admit adds a pod, and first releases what ended pods left.
func (b *State) Admit(pod Pod) { b.Pods, b.Ended = append(slices.Clone(b.Pods), pod), nil }

// End takes the pod with that UID out of List.
func (b *State) End(uid string) {
	if i := slices.IndexFunc(b.Pods, func(pod Pod) bool { return pod.UID == uid }); i >= 0 {
		b.Ended = append(slices.Clone(b.Ended), b.Pods[i])
		b.Pods = slices.Delete(slices.Clone(b.Pods), i, i+1)
	}
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func ids(set kubelet.IDSet) (list []int64) {
	for _, id := range set.List() {
		list = append(list, int64(id))
	}
	return list
}

func topology(nodes ...int) *api.TopologyInfo {
	if len(nodes) == 0 {
		return nil
	}
	info := &api.TopologyInfo{}
	for _, id := range nodes {
		info.Nodes = append(info.Nodes, &api.NUMANode{ID: int64(id)})
	}
	return info
}

// deviceEntries has one entry for each of the device's NUMA nodes.
func deviceEntries(device kubelet.Device) (entries []*api.ContainerDevices) {
	for _, node := range device.NUMA.List() {
		entries = append(
			entries,
			&api.ContainerDevices{
				ResourceName: string(device.Resource),
				DeviceIds:    []string{device.ID},
				Topology:     topology(node),
			},
		)
	}
	if entries == nil {
		entries = append(
			entries,
			&api.ContainerDevices{ResourceName: string(device.Resource), DeviceIds: []string{device.ID}},
		)
	}
	return entries
}

func (b State) devicesOf(holding kubelet.ContainerAssignment) []kubelet.Device {
	return slices.DeleteFunc(
		slices.Clone(b.Devices),
		func(d kubelet.Device) bool { return !slices.Contains(holding.Devices[d.Resource], d.ID) },
	)
}

// List answers in a new order each time, and hides plain init containers.
func (b State) List() *api.ListPodResourcesResponse {
	reply := &api.ListPodResourcesResponse{}
	for _, pod := range b.Pods {
		listed := &api.PodResources{Namespace: pod.Namespace, Name: pod.Name}
		for _, holding := range pod.Containers {
			if holding.Init {
				continue
			}
			container := &api.ContainerResources{Name: holding.Name, CpuIds: shuffled(ids(holding.CPUs))}
			for _, block := range holding.Memory {
				container.Memory = append(container.Memory, &api.ContainerMemory{
					MemoryType: string(
						block.Resource,
					),
					Size:     uint64(block.Bytes),
					Topology: topology(block.NUMA.List()...),
				})
			}
			for _, device := range b.devicesOf(holding) {
				container.Devices = append(container.Devices, deviceEntries(device)...)
			}
			shuffled(container.Memory)
			shuffled(container.Devices)
			listed.Containers = append(listed.Containers, container)
		}
		reply.PodResources = append(reply.PodResources, listed)
	}
	shuffled(reply.PodResources)
	return reply
}

// Offer is the answer of GetAllocatableResources, in a new order each time.
func (b State) Offer() *api.AllocatableResourcesResponse {
	reply := &api.AllocatableResourcesResponse{CpuIds: shuffled(ids(b.CPUs))}
	for node, amounts := range b.Memory {
		for resource, size := range amounts {
			if size > 0 {
				reply.Memory = append(
					reply.Memory,
					&api.ContainerMemory{MemoryType: string(resource), Size: uint64(size), Topology: topology(node)},
				)
			}
		}
	}
	for _, device := range b.Devices {
		if !device.Unhealthy {
			reply.Devices = append(reply.Devices, deviceEntries(device)...)
		}
	}
	shuffled(reply.Devices)
	return reply
}

type object = map[string]any

func encode(value object) []byte {
	data, _ := json.Marshal(value)
	return data
}

// entries returns a checkpoint's entries: for each container, what of returns, unless that is nil.
func (b State) entries(of func(kubelet.ContainerAssignment) any) map[string]object {
	entries := map[string]object{}
	for _, pod := range slices.Concat(b.Ended, b.Pods) {
		for _, holding := range pod.Containers {
			if entry := of(holding); entry != nil {
				if entries[pod.UID] == nil {
					entries[pod.UID] = object{}
				}
				entries[pod.UID][holding.Name] = entry
			}
		}
	}
	return entries
}

// CPUCheckpoint is cpu_manager_state.
func (b State) CPUCheckpoint() []byte {
	shared := b.CPUs.Union(kubelet.NewIDSet(0, 1))
	entries := b.entries(func(holding kubelet.ContainerAssignment) any {
		shared = shared.Difference(holding.CPUs)
		if holding.CPUs.IsEmpty() {
			return nil
		}
		return holding.CPUs.String()
	})
	return encode(object{"policyName": "static", "defaultCpuSet": shared.String(), "entries": entries, "checksum": 1})
}

// MemoryCheckpoint is memory_manager_state.
func (b State) MemoryCheckpoint() []byte {
	if b.Memory == nil {
		return encode(object{"policyName": "None", "machineState": object{}, "checksum": 1})
	}
	used := map[int]kubelet.Amounts{}
	blocks := map[int]int{}
	cells := map[int][]int{}
	for node := range b.Memory {
		used[node], cells[node] = kubelet.Amounts{}, []int{node}
	}
	entries := b.entries(func(holding kubelet.ContainerAssignment) any {
		var saved []object
		for _, block := range holding.Memory {
			saved = append(
				saved,
				object{"numaAffinity": block.NUMA.List(), "type": block.Resource, "size": block.Bytes},
			)
			for _, node := range block.NUMA.List() {
				share := min(block.Bytes, b.Memory[node][block.Resource]-used[node][block.Resource])
				used[node][block.Resource] += share
				block.Bytes -= share
				blocks[node], cells[node] = blocks[node]+1, block.NUMA.List()
			}
		}
		if saved == nil {
			return nil
		}
		return saved
	})
	state := object{}
	for node, amounts := range b.Memory {
		tables := object{}
		total := kubelet.Amounts{}
		for resource, size := range amounts {
			total[resource] += size
			if resource.IsHugepages() {
				total[kubelet.Memory] += size
			}
		}
		for resource, size := range amounts {
			tables[string(resource)] = object{
				"total":          total[resource],
				"systemReserved": 0,
				"allocatable":    size,
				"reserved":       used[node][resource],
				"free":           size - used[node][resource],
			}
		}
		state[strconv.Itoa(node)] = object{
			"numberOfAssignments": blocks[node],
			"memoryMap":           tables,
			"cells":               cells[node],
		}
	}
	return encode(object{"policyName": "Static", "machineState": state, "entries": entries, "checksum": 1})
}

// AllocationSecret is in every allocation response of the device checkpoint.
const AllocationSecret = "c2VjcmV0LW9mLWEtZGV2aWNl"

// DeviceCheckpoint is kubelet_internal_checkpoint.
func (b State) DeviceCheckpoint() []byte {
	var entries []object
	for _, pod := range slices.Concat(b.Ended, b.Pods) {
		for _, holding := range pod.Containers {
			for _, device := range b.devicesOf(holding) {
				byNode := object{}
				for _, node := range device.NUMA.List() {
					byNode[strconv.Itoa(node)] = []string{device.ID}
				}
				if device.NUMA.IsEmpty() {
					byNode["-1"] = []string{device.ID}
				}
				entries = append(entries, object{
					"PodUID":        pod.UID,
					"ContainerName": holding.Name,
					"ResourceName":  device.Resource,
					"DeviceIDs":     byNode,
					"AllocResp":     AllocationSecret,
				})
			}
		}
	}
	return encode(object{"Data": object{"PodDeviceEntries": entries}, "Checksum": 1})
}
