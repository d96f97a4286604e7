package audit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// interrupts finds the devices that interrupt the exclusive CPUs of pods to which they do not belong.
func interrupts(s *snapshot) []candidate {
	if s.exclusive.IsEmpty() {
		return nil
	}
	if s.Usage == nil || !s.Usage.Interference.InterruptsMeasured {
		return s.asBefore(kubelet.Interrupts, kubelet.Finding{})
	}
	devices := s.newDeviceIndex()
	offered := s.offeredToInterrupts()
	var hit []int
	// byDevice has the numbers of the interrupts, by the name of their device.
	byDevice := map[string][]int{}
	for _, interrupt := range s.Usage.Interference.Interrupts {
		before := len(hit)
		for cpu := range interrupt.CPUs.All() {
			owner, isExclusive := s.owners[cpu]
			if isExclusive && !offered.Contains(cpu) && !devices.mayBelongTo(interrupt.InterruptSource, owner) {
				hit = append(hit, cpu)
			}
		}
		if len(hit) > before {
			name := devices.name(interrupt.InterruptSource)
			byDevice[name] = append(byDevice[name], interrupt.Number)
		}
	}
	if hit == nil {
		return nil
	}
	var named []string
	for _, name := range slices.Sorted(maps.Keys(byDevice)) {
		named = append(named, fmt.Sprintf("%s (IRQ %s)", name, irqList(byDevice[name])))
	}
	reserved := s.hostCPUs()
	finding := s.aboutHostWork(kubelet.NewIDSet(hit...))
	finding.Expected = "other devices' interrupts on reserved " + cpuText(reserved)
	finding.Seen = "exclusive " + cpuText(finding.CPUs) + " interrupted by " + words.FirstFew(named, maxNames)
	finding.Remedy = fmt.Sprintf("For each IRQ, run `echo %s > /proc/irq/IRQ/smp_affinity_list`, and set "+
		"IRQBALANCE_BANNED_CPULIST=%s if irqbalance runs. The kernel refuses that write for the queues that it "+
		"manages, such as NVMe's. Those serve the I/O of the CPUs that they are on: boot with "+
		"isolcpus=managed_irq,%[2]s to spare a CPU that does none.", reserved, s.Node.Allocations.CPUs)
	return []candidate{{Finding: finding}}
}

func irqList(numbers []int) string {
	const maxIRQs = 4
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.Itoa(number)
	}
	return words.FirstFew(texts, maxIRQs)
}

// deviceIndex says which pod may hold the PCI device behind an interrupt.
type deviceIndex struct {
	pci map[string]kubelet.PCIDevice
	// holders has the pods that hold each device whose id is a PCI address, as SR-IOV's device plugin gives.
	holders map[string][]kubelet.PodRef
	// holdsUnaddressed has the pods that hold a device with any other id, such as a GPU's UUID.
	holdsUnaddressed map[kubelet.PodRef]bool
}

func (s *snapshot) newDeviceIndex() deviceIndex {
	index := deviceIndex{
		pci:              map[string]kubelet.PCIDevice{},
		holders:          map[string][]kubelet.PodRef{},
		holdsUnaddressed: map[kubelet.PodRef]bool{},
	}
	for _, device := range s.Node.Machine.PCI {
		index.pci[device.Address] = device
	}
	for _, pod := range s.Node.Allocations.Pods {
		for _, container := range pod.Containers {
			for resource, ids := range container.Devices {
				index.add(pod.Pod, resource, ids)
			}
		}
	}
	for ref, listed := range s.Listed {
		if len(listed.Claims) > 0 {
			index.holdsUnaddressed[ref] = true
		}
	}
	return index
}

func (d deviceIndex) add(holder kubelet.PodRef, resource kubelet.Resource, ids []string) {
	for _, id := range ids {
		if kubelet.IsPCIAddress(id) {
			d.holders[id] = append(d.holders[id], holder)
		} else if !resource.IsPseudoDevice() {
			d.holdsUnaddressed[holder] = true
		}
	}
}

// mayBelongTo gives the pod the benefit of the doubt. If it holds a device whose address is not known, that
// may be any device which the host does not use itself.
func (d deviceIndex) mayBelongTo(source hoststate.InterruptSource, pod kubelet.PodRef) bool {
	if holders := d.holders[source.PCI]; holders != nil {
		return slices.Contains(holders, pod)
	}
	if source.PCI == "" || !d.holdsUnaddressed[pod] {
		return false
	}
	// The host's NICs and disks have an interface there. A virtual function or an accelerator is not listed.
	return len(d.pci[source.PCI].Interfaces) == 0
}

// name calls a device by its interface, such as eth0, and else by what its driver calls the interrupt.
func (d deviceIndex) name(source hoststate.InterruptSource) string {
	const maxHandlerBytes = 40
	device := d.pci[source.PCI]
	switch {
	case len(device.Interfaces) > 0:
		return strings.Join(device.Interfaces, "/")
	case source.PCI != "":
		return strings.TrimSpace(device.Driver + " " + source.PCI)
	default:
		return fmt.Sprintf("%.*s", maxHandlerBytes, source.Handler)
	}
}
