package podresources

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// The kubelet's checkpoints are private formats (cm/cpumanager/state/checkpoint.go and
// cm/memorymanager/state/checkpoint.go). Their checksums hash its own Go values, so they are not verified.

// cpuFile and memoryFile take the type of their entries, which a reader leaves undecoded at first.
type cpuFile[E any] struct {
	envelope
	PolicyName    string        `json:"policyName"`
	DefaultCPUSet kubelet.IDSet `json:"defaultCpuSet"`
	Entries       E             `json:"entries,omitempty"`
	PodEntries    map[string]struct {
		CPUSet kubelet.IDSet `json:"cpuSet"`
	} `json:"podEntries,omitempty"`
}

type memoryFile[E any] struct {
	envelope
	PolicyName   string                 `json:"policyName"`
	MachineState map[int]memoryFileNode `json:"machineState"`
	Entries      E                      `json:"entries,omitempty"`
	PodEntries   map[string]struct {
		MemoryBlocks []memoryFileBlock `json:"memoryBlocks"`
	} `json:"podEntries,omitempty"`
}

// envelope is what 1.37 adds to both files.
type envelope struct {
	Data string `json:"data,omitempty"`
}

func (e envelope) content() string { return e.Data }

// decodeManagerState reads what the kubelet itself trusts. From 1.37 that is the JSON in the string
// "data". The fields beside it are a partial copy, kept for a rollback.
func decodeManagerState[T interface{ content() string }](file []byte) (*T, error) {
	var outer T
	err := json.Unmarshal(file, &outer)
	if outer.content() == "" {
		return &outer, err
	}
	var inner T
	if err := json.Unmarshal([]byte(outer.content()), &inner); err != nil {
		return nil, err
	}
	if inner.content() != "" {
		return nil, errors.New(`its field "data" has another such field inside`)
	}
	return &inner, nil
}

type memoryFileNode struct {
	NumberOfAssignments int     `json:"numberOfAssignments"`
	Cells               []int64 `json:"cells"`
	MemoryMap           map[kubelet.Resource]struct {
		Total          uint64 `json:"total"`
		SystemReserved uint64 `json:"systemReserved"`
		Allocatable    uint64 `json:"allocatable"`
		Reserved       uint64 `json:"reserved"`
		Free           uint64 `json:"free"`
	} `json:"memoryMap"`
}

type memoryFileBlock struct {
	NUMAAffinity []int64          `json:"numaAffinity"`
	Type         kubelet.Resource `json:"type"`
	Size         uint64           `json:"size"`
}

// deviceFile has no field for the plugins' allocation responses, which can hold secrets.
type deviceFile struct {
	Data *struct {
		PodDeviceEntries []struct {
			PodUID, ContainerName, ResourceName string
			DeviceIDs                           map[int64][]string
		}
	}
}

// checkpointParser parses one version of the CPU and memory checkpoints after another. The zero value is ready.
type checkpointParser struct {
	cpus   entryDecoder[kubelet.IDSet]
	blocks entryDecoder[[]kubelet.MemoryBlock]
}

func (p *checkpointParser) parseCPU(data []byte) (*kubelet.CPUCheckpoint, error) {
	file, err := decodeManagerState[cpuFile[rawEntries]](data)
	if err != nil {
		return nil, err
	}
	entries, err := p.cpus.decode(file.Entries, func(text []byte) (containers map[string]kubelet.IDSet, err error) {
		err = json.Unmarshal(text, &containers)
		return containers, err
	})
	if err != nil {
		return nil, err
	}
	// A pod-level assignment is filed as a container without a name.
	entries = withRoomFor(entries, len(file.PodEntries))
	for uid, podLevel := range file.PodEntries {
		containers := map[string]kubelet.IDSet{}
		maps.Copy(containers, entries[uid])
		containers[""] = podLevel.CPUSet
		entries[uid] = containers
	}
	manager, err := knownManager(file.PolicyName)
	return &kubelet.CPUCheckpoint{Manager: manager, Shared: file.DefaultCPUSet, Entries: entries}, err
}

// withRoomFor returns entries to which that many pods may be added without changing the decoder's own.
func withRoomFor[T any](entries kubelet.Entries[T], pods int) kubelet.Entries[T] {
	if pods == 0 {
		return entries
	}
	clone := make(kubelet.Entries[T], len(entries)+pods)
	maps.Copy(clone, entries)
	return clone
}

func (p *checkpointParser) parseMemory(data []byte) (*kubelet.MemoryCheckpoint, error) {
	file, err := decodeManagerState[memoryFile[rawEntries]](data)
	if err != nil {
		return nil, err
	}
	entries, err := p.blocks.decode(file.Entries, decodeBlocks)
	if err != nil {
		return nil, err
	}
	manager, err := knownManager(file.PolicyName)
	checkpoint := &kubelet.MemoryCheckpoint{
		Manager: manager, Total: map[int]kubelet.Amounts{}, SystemReserved: map[int]kubelet.Amounts{},
		Entries: withRoomFor(entries, len(file.PodEntries)),
	}
	for id, saved := range file.MachineState {
		node := kubelet.NodeMemory{
			NUMA:        id,
			Group:       idSet(saved.Cells),
			Blocks:      saved.NumberOfAssignments,
			Allocatable: kubelet.Amounts{},
			Free:        kubelet.Amounts{},
		}
		checkpoint.Total[id], checkpoint.SystemReserved[id] = kubelet.Amounts{}, kubelet.Amounts{}
		for resource, table := range saved.MemoryMap {
			node.Allocatable[resource], node.Free[resource] = byteCount(table.Allocatable), byteCount(table.Free)
			checkpoint.Total[id][resource] = byteCount(table.Total)
			checkpoint.SystemReserved[id][resource] = byteCount(table.SystemReserved)
		}
		checkpoint.Nodes = append(checkpoint.Nodes, node)
	}
	slices.SortFunc(checkpoint.Nodes, func(a, b kubelet.NodeMemory) int { return cmp.Compare(a.NUMA, b.NUMA) })
	// Where a pod has a block of its own, only that is charged: its containers' are slices of it.
	for uid, entry := range file.PodEntries {
		checkpoint.Entries[uid] = map[string][]kubelet.MemoryBlock{"": savedBlocks(entry.MemoryBlocks)}
	}
	return checkpoint, err
}

func decodeBlocks(text []byte) (map[string][]kubelet.MemoryBlock, error) {
	var saved map[string][]memoryFileBlock
	err := json.Unmarshal(text, &saved)
	containers := make(map[string][]kubelet.MemoryBlock, len(saved))
	for container, blocks := range saved {
		containers[container] = savedBlocks(blocks)
	}
	return containers, err
}

func savedBlocks(saved []memoryFileBlock) (blocks []kubelet.MemoryBlock) {
	for _, block := range saved {
		blocks = append(
			blocks,
			kubelet.MemoryBlock{Resource: block.Type, Bytes: byteCount(block.Size), NUMA: idSet(block.NUMAAffinity)},
		)
	}
	return sortBlocks(blocks)
}

func parseDeviceCheckpoint(data []byte) (*kubelet.DeviceCheckpoint, error) {
	var file deviceFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Data == nil {
		return nil, errors.New("it has no Data")
	}
	entries := kubelet.Entries[[]kubelet.Device]{}
	for _, entry := range file.Data.PodDeviceEntries {
		devices := deviceSet{}
		for node, ids := range entry.DeviceIDs {
			devices.add(entry.ResourceName, ids, idSet([]int64{node}))
		}
		if entries[entry.PodUID] == nil {
			entries[entry.PodUID] = map[string][]kubelet.Device{}
		}
		all := append(entries[entry.PodUID][entry.ContainerName], devices.sorted()...)
		slices.SortFunc(all, kubelet.CompareDevices)
		entries[entry.PodUID][entry.ContainerName] = all
	}
	return &kubelet.DeviceCheckpoint{Entries: entries}, nil
}

// managerOf reads a CPU or memory manager's policy name.
func knownManager(policy string) (kubelet.Manager, error) {
	if manager := kubelet.ManagerOf(policy); manager != kubelet.ManagerUnknown {
		return manager, nil
	}
	return kubelet.ManagerUnknown, fmt.Errorf("its policyName %.40q is not one that numascout knows", policy)
}
