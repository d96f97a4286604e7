package podresources

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/numascout/numascout/topology/model"
)

// The kubelet's checkpoints are private formats. Their checksums hash its own Go values, so they
// are not verified. 1.37 repeats the CPU and memory content in a "data" string, which is ignored.

type cpuFile struct {
	PolicyName    string                     `json:"policyName"`
	DefaultCPUSet model.IDSet                `json:"defaultCpuSet"`
	Entries       model.Entries[model.IDSet] `json:"entries,omitempty"`
}

type memoryFile struct {
	PolicyName   string                           `json:"policyName"`
	MachineState map[int]memoryFileNode           `json:"machineState"`
	Entries      model.Entries[[]memoryFileBlock] `json:"entries,omitempty"`
	PodEntries   map[string]struct {
		MemoryBlocks []memoryFileBlock `json:"memoryBlocks"`
	} `json:"podEntries,omitempty"`
}

type memoryFileNode struct {
	NumberOfAssignments int     `json:"numberOfAssignments"`
	Cells               []int64 `json:"cells"`
	MemoryMap           map[model.Resource]struct {
		Total          uint64 `json:"total"`
		SystemReserved uint64 `json:"systemReserved"`
		Allocatable    uint64 `json:"allocatable"`
		Reserved       uint64 `json:"reserved"`
		Free           uint64 `json:"free"`
	} `json:"memoryMap"`
}

type memoryFileBlock struct {
	NUMAAffinity []int64        `json:"numaAffinity"`
	Type         model.Resource `json:"type"`
	Size         uint64         `json:"size"`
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

func parseCPUCheckpoint(data []byte) (*model.CPUCheckpoint, error) {
	var file cpuFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	manager, err := knownManager(file.PolicyName)
	return &model.CPUCheckpoint{Manager: manager, Shared: file.DefaultCPUSet, Entries: file.Entries}, err
}

func parseMemoryCheckpoint(data []byte) (*model.MemoryCheckpoint, error) {
	var file memoryFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	manager, err := knownManager(file.PolicyName)
	checkpoint := &model.MemoryCheckpoint{
		Manager: manager, Total: map[int]model.Amounts{}, SystemReserved: map[int]model.Amounts{},
		Entries: make(model.Entries[[]model.MemoryBlock], len(file.Entries)),
	}
	for id, saved := range file.MachineState {
		node := model.NodeMemory{NUMA: id, Group: idSet(saved.Cells), Blocks: saved.NumberOfAssignments, Allocatable: model.Amounts{}, Free: model.Amounts{}}
		checkpoint.Total[id], checkpoint.SystemReserved[id] = model.Amounts{}, model.Amounts{}
		for resource, table := range saved.MemoryMap {
			node.Allocatable[resource], node.Free[resource] = byteCount(table.Allocatable), byteCount(table.Free)
			checkpoint.Total[id][resource], checkpoint.SystemReserved[id][resource] = byteCount(table.Total), byteCount(table.SystemReserved)
		}
		checkpoint.Nodes = append(checkpoint.Nodes, node)
	}
	slices.SortFunc(checkpoint.Nodes, func(a, b model.NodeMemory) int { return cmp.Compare(a.NUMA, b.NUMA) })
	for uid, containers := range file.Entries {
		checkpoint.Entries[uid] = make(map[string][]model.MemoryBlock, len(containers))
		for container, blocks := range containers {
			checkpoint.Entries[uid][container] = savedBlocks(blocks)
		}
	}
	// Where a pod has a block of its own, only that is charged: its containers' are slices of it.
	for uid, entry := range file.PodEntries {
		checkpoint.Entries[uid] = map[string][]model.MemoryBlock{"": savedBlocks(entry.MemoryBlocks)}
	}
	return checkpoint, err
}

func savedBlocks(saved []memoryFileBlock) (blocks []model.MemoryBlock) {
	for _, block := range saved {
		blocks = append(blocks, model.MemoryBlock{Resource: block.Type, Bytes: byteCount(block.Size), NUMA: idSet(block.NUMAAffinity)})
	}
	return sortBlocks(blocks)
}

func parseDeviceCheckpoint(data []byte) (*model.DeviceCheckpoint, error) {
	var file deviceFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Data == nil {
		return nil, errors.New("it has no Data")
	}
	entries := model.Entries[[]model.Device]{}
	for _, entry := range file.Data.PodDeviceEntries {
		devices := deviceSet{}
		for node, ids := range entry.DeviceIDs {
			devices.add(entry.ResourceName, ids, idSet([]int64{node}))
		}
		if entries[entry.PodUID] == nil {
			entries[entry.PodUID] = map[string][]model.Device{}
		}
		all := append(entries[entry.PodUID][entry.ContainerName], devices.sorted()...)
		slices.SortFunc(all, model.CompareDevices)
		entries[entry.PodUID][entry.ContainerName] = all
	}
	return &model.DeviceCheckpoint{Entries: entries}, nil
}

// managerOf reads a CPU or memory manager's policy name.
func managerOf(policy string) model.Manager {
	switch policy {
	case "static", "Static":
		return model.ManagerOn
	case "none", "None":
		return model.ManagerOff
	default:
		return model.ManagerUnknown
	}
}

func knownManager(policy string) (model.Manager, error) {
	if manager := managerOf(policy); manager != model.ManagerUnknown {
		return manager, nil
	}
	return model.ManagerUnknown, fmt.Errorf("its policyName %.40q is not one that numascout knows", policy)
}
