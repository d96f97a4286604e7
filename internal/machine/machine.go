// Package machine reads the hardware from sysfs. A file that is missing, empty or unreadable
// loses that one fact and no more.
package machine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	cadvisor "github.com/google/cadvisor/lib/model"
	"github.com/google/cadvisor/lib/utils/sysinfo"

	"github.com/numascout/numascout/kubelet"
)

// Read returns the hardware of a host that holds sys/ and maybe proc/. It leaves ResourceControl
// nil, which only ReadResourceControl can tell.
func Read(host fs.FS) (kubelet.Machine, error) {
	files := files{host}
	online := onlineCPUs(files)
	if online.IsEmpty() {
		return kubelet.Machine{}, errors.New("reading the hardware: " + cpuDir +
			" names no online CPU: the host root must be the directory that holds the host's sys/")
	}
	sys := newSysFS(files, online)
	nodes, _, err := sysinfo.GetNodesInfo(sys)
	if err != nil {
		return kubelet.Machine{}, fmt.Errorf("reading the hardware from %s: %w", nodeDir, err)
	}
	machine := kubelet.Machine{
		Sockets:         sockets(nodes),
		InstructionSets: instructionSets(host),
		AppArmor:        hasAppArmor(files),
	}
	machine.L3, machine.L3IDsUnknown = l3Groups(files, online)
	nodes = slices.DeleteFunc(nodes, func(node cadvisor.Node) bool { return node.Id == strayNode })
	for _, node := range nodes {
		numa := kubelet.NUMANode{
			ID:        node.Id,
			Memory:    memory(node, sys.hasMemory[node.Id]),
			Distances: distances(node, nodes),
		}
		numa.CPUs, numa.Sockets = cpusAndSockets(node)
		machine.NUMA = append(machine.NUMA, numa)
	}
	machine.PCI = pciDevices(files, machine.NUMA)
	machine.PCIeRoots = pcieRoots(files, machine.NUMA)
	return machine, nil
}

// sockets joins the parts of a core that firmware has split over NUMA nodes.
func sockets(nodes []cadvisor.Node) []kubelet.Socket {
	threads := map[int]map[int][]int{} // by socket, then core
	for _, node := range nodes {
		for _, core := range node.Cores {
			if threads[core.SocketID] == nil {
				threads[core.SocketID] = map[int][]int{}
			}
			threads[core.SocketID][core.Id] = append(threads[core.SocketID][core.Id], core.Threads...)
		}
	}
	delete(threads, unknownSocket)
	var list []kubelet.Socket
	for _, id := range slices.Sorted(maps.Keys(threads)) {
		socket := kubelet.Socket{ID: id}
		byFirstCPU := func(a, b []int) int { return cmp.Compare(slices.Min(a), slices.Min(b)) }
		for _, core := range slices.SortedFunc(maps.Values(threads[id]), byFirstCPU) {
			socket.Cores = append(socket.Cores, kubelet.NewIDSet(core...))
		}
		list = append(list, socket)
	}
	return list
}

func cpusAndSockets(node cadvisor.Node) (kubelet.IDSet, []int) {
	var cpus, sockets []int
	for _, core := range node.Cores {
		cpus = append(cpus, core.Threads...)
		if core.SocketID != unknownSocket {
			sockets = append(sockets, core.SocketID)
		}
	}
	slices.Sort(sockets)
	return kubelet.NewIDSet(cpus...), slices.Compact(sockets)
}

func memory(node cadvisor.Node, hasTotal bool) kubelet.Amounts {
	if !hasTotal && len(node.HugePages) == 0 {
		return nil
	}
	amounts := kubelet.Amounts{}
	if hasTotal {
		amounts[kubelet.Memory] = int64(node.Memory)
	}
	for _, pool := range node.HugePages {
		pageBytes := int64(pool.PageSize) << 10
		amounts[kubelet.Hugepages(pageBytes)] = pageBytes * int64(pool.NumPages)
	}
	return amounts
}

// distances keys a row by node id. Its columns are the nodes in ascending order.
func distances(node cadvisor.Node, all []cadvisor.Node) map[int]int {
	if len(node.Distances) != len(all) || slices.Contains(node.Distances, 0) {
		return nil
	}
	row := make(map[int]int, len(all))
	for column, distance := range node.Distances {
		row[all[column].Id] = int(distance)
	}
	return row
}
