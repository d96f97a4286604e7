package podresources

import (
	"cmp"
	"slices"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// FromAPI puts the kubelet's two replies into a fixed order, without repeats.
func FromAPI(list *api.ListPodResourcesResponse, reply *api.AllocatableResourcesResponse) *kubelet.PodResources {
	var pods []*convertedPod
	for _, pod := range list.GetPodResources() {
		pods = append(pods, new(convertPod(pod)))
	}
	return assemble(pods, reply)
}

// convertedPod is a pod of List in our own form, with its devices as List places them.
type convertedPod struct {
	listed  kubelet.ListedPod
	devices deviceSet
}

// assemble is FromAPI for pods that are already converted. It reorders them.
func assemble(pods []*convertedPod, reply *api.AllocatableResourcesResponse) *kubelet.PodResources {
	resources := &kubelet.PodResources{CPUs: idSet(reply.GetCpuIds())}
	for _, block := range memoryBlocks(reply.GetMemory()) {
		for _, node := range block.NUMA.List() {
			if resources.Memory == nil {
				resources.Memory = map[int]kubelet.Amounts{}
			}
			if resources.Memory[node] == nil {
				resources.Memory[node] = kubelet.Amounts{}
			}
			resources.Memory[node][block.Resource] = block.Bytes
		}
	}
	allocatable := deviceSet{}
	held := deviceSet{}
	allocatable.addAll(reply.GetDevices())
	slices.SortFunc(pods, func(a, b *convertedPod) int {
		if a.listed.Name != b.listed.Name {
			return kubelet.ComparePodRefs(kubelet.PodRef{PodName: a.listed.Name}, kubelet.PodRef{PodName: b.listed.Name})
		}
		return slices.Compare(plainjson.Encode(a.listed), plainjson.Encode(b.listed)) // any fixed order will do for namesakes
	})
	resources.Pods = slices.Grow(resources.Pods, len(pods))
	for _, pod := range pods {
		resources.Pods = append(resources.Pods, pod.listed)
		for key, nodes := range pod.devices {
			held[key] = held[key].Union(nodes)
		}
	}
	resources.Devices = allocatable.sorted()
	resources.HeldDevices = held.sorted()
	return resources
}

func convertPod(pod *api.PodResources) convertedPod {
	held := deviceSet{}
	listed := kubelet.ListedPod{Name: kubelet.PodName{Namespace: pod.GetNamespace(), Name: pod.GetName()}}
	podLevel := kubelet.ContainerAssignment{
		CPUs:   idSet(pod.GetCpuIds()),
		Memory: memoryBlocks(pod.GetMemory()),
	}
	if !podLevel.IsEmpty() {
		listed.Containers = append(listed.Containers, podLevel)
	}
	for _, container := range pod.GetContainers() {
		assignment := kubelet.ContainerAssignment{
			Name:   container.GetName(),
			CPUs:   idSet(container.GetCpuIds()),
			Memory: memoryBlocks(container.GetMemory()),
		}
		if len(container.GetDevices()) > 0 {
			own := deviceSet{}
			own.addAll(container.GetDevices())
			held.addAll(container.GetDevices())
			assignment.Devices = kubelet.DeviceIDs(own.sorted())
		}
		listed.Containers = append(listed.Containers, assignment)
		if claimed := claimedDevices(container.GetDynamicResources()); len(claimed) > 0 {
			if listed.Claims == nil {
				listed.Claims = map[string][]kubelet.ClaimedDevice{}
			}
			listed.Claims[assignment.Name] = claimed
		}
	}
	slices.SortFunc(
		listed.Containers,
		func(a, b kubelet.ContainerAssignment) int { return cmp.Compare(a.Name, b.Name) },
	)
	return convertedPod{listed, held}
}

func claimedDevice(device *api.ClaimResource) kubelet.ClaimedDevice {
	return kubelet.ClaimedDevice{
		Driver: device.GetDriverName(),
		Pool:   device.GetPoolName(),
		Device: device.GetDeviceName(),
	}
}

func claimedDevices(claims []*api.DynamicResource) (devices []kubelet.ClaimedDevice) {
	for _, claim := range claims {
		for _, device := range claim.GetClaimResources() {
			devices = append(devices, claimedDevice(device))
		}
	}
	slices.SortFunc(devices, func(a, b kubelet.ClaimedDevice) int {
		return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Device, b.Device))
	})
	return slices.Compact(devices)
}

// dropRepeatedClaims frees the megabytes in which a stuck pod repeats its DRA devices.
func dropRepeatedClaims(list *api.ListPodResourcesResponse) {
	for _, pod := range list.GetPodResources() {
		for _, container := range pod.GetContainers() {
			if len(container.GetDynamicResources()) == 0 {
				continue
			}
			seen := map[kubelet.ClaimedDevice]bool{}
			container.DynamicResources = slices.DeleteFunc(
				container.DynamicResources,
				func(claim *api.DynamicResource) bool {
					claim.ClaimResources = slices.DeleteFunc(
						claim.ClaimResources,
						func(device *api.ClaimResource) bool {
							repeated := seen[claimedDevice(device)]
							seen[claimedDevice(device)] = true
							return repeated
						},
					)
					return len(claim.ClaimResources) == 0
				},
			)
		}
	}
}

func memoryBlocks(entries []*api.ContainerMemory) (blocks []kubelet.MemoryBlock) {
	for _, entry := range entries {
		blocks = append(blocks, kubelet.MemoryBlock{
			Resource: kubelet.Resource(
				entry.GetMemoryType(),
			),
			Bytes: byteCount(entry.GetSize()),
			NUMA:  numaNodes(entry.GetTopology()),
		})
	}
	return sortBlocks(blocks)
}

func sortBlocks(blocks []kubelet.MemoryBlock) []kubelet.MemoryBlock {
	slices.SortFunc(blocks, func(a, b kubelet.MemoryBlock) int {
		return cmp.Or(
			cmp.Compare(a.Resource, b.Resource),
			slices.Compare(a.NUMA.List(), b.NUMA.List()),
			cmp.Compare(a.Bytes, b.Bytes),
		)
	})
	return blocks
}

// byteCount reads an amount that has wrapped around below zero, as the kubelet's unsigned
// counters can, as nothing.
func byteCount(size uint64) int64 { return max(int64(size), 0) }

func numaNodes(topology *api.TopologyInfo) kubelet.IDSet {
	ids := make([]int64, len(topology.GetNodes()))
	for i, node := range topology.GetNodes() {
		ids[i] = node.GetID()
	}
	return idSet(ids)
}

// idSet leaves out what cannot be an id, such as the -1 that some plugins give for "no node".
func idSet(ids []int64) kubelet.IDSet {
	if len(ids) == 0 {
		return kubelet.IDSet{}
	}
	valid := make([]int, 0, len(ids))
	for _, id := range ids {
		if id >= 0 && id <= kubelet.MaxID {
			valid = append(valid, int(id))
		}
	}
	return kubelet.NewIDSet(valid...)
}

// deviceSet joins the entries of a device that is on several NUMA nodes.
type deviceSet map[kubelet.DeviceKey]kubelet.IDSet

func (s deviceSet) add(resource string, ids []string, nodes kubelet.IDSet) {
	for _, id := range ids {
		key := kubelet.DeviceKey{Resource: kubelet.Resource(resource), ID: id}
		s[key] = s[key].Union(nodes)
	}
}

func (s deviceSet) addAll(entries []*api.ContainerDevices) {
	for _, entry := range entries {
		s.add(entry.GetResourceName(), entry.GetDeviceIds(), numaNodes(entry.GetTopology()))
	}
}

func (s deviceSet) sorted() (devices []kubelet.Device) {
	for key, nodes := range s {
		devices = append(devices, kubelet.Device{Resource: key.Resource, ID: key.ID, NUMA: nodes})
	}
	slices.SortFunc(devices, kubelet.CompareDevices)
	return devices
}
