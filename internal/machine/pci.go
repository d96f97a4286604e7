package machine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

var pciID = regexp.MustCompile(`^0x[0-9a-f]{4}$`)

func pciDevices(f files, nodes []kubelet.NUMANode) (devices []kubelet.PCIDevice) {
	functions := map[string]int{} // by the parent's address
	for _, address := range f.names(pciFolder) {
		folder := pciFolder + "/" + address
		kind := pciKind(f, folder)
		if kind == "" || !kubelet.IsPCIAddress(address) {
			continue
		}
		if parent := f.linkName(folder + "/physfn"); parent != "" {
			functions[parent]++
			continue
		}
		device := kubelet.PCIDevice{
			Address: address, Kind: kind, NUMA: kubelet.NoNUMA,
			Vendor: hexID(f.text(folder + "/vendor")), Device: hexID(f.text(folder + "/device")),
			Driver: f.linkName(folder + "/driver"), Interfaces: interfaces(f, folder),
		}
		id, known := f.number(folder + "/numa_node")
		if known && slices.ContainsFunc(nodes, func(node kubelet.NUMANode) bool { return node.ID == id }) {
			device.NUMA = id
		}
		if count, known := f.number(folder + "/sriov_numvfs"); known {
			device.VirtualFunctions = count
		}
		devices = append(devices, device)
	}
	for i, device := range devices {
		devices[i].VirtualFunctions = max(device.VirtualFunctions, functions[device.Address])
	}
	return devices
}

// pciKind goes by the PCI class code. It is empty for a device of no interest.
func pciKind(f files, folder string) kubelet.PCIKind {
	const display, accelerator, network, infiniBand, nvme, amd = "0x03", "0x1200", "0x02", "0x0c06", "0x0108", "0x1002"
	switch class := f.text(folder + "/class"); {
	case strings.HasPrefix(class, display):
		return kubelet.GPU
	case strings.HasPrefix(class, accelerator) && f.text(folder+"/vendor") == amd:
		return kubelet.GPU // the Instinct series, which has no display
	case strings.HasPrefix(class, network), strings.HasPrefix(class, infiniBand):
		return kubelet.NIC
	case strings.HasPrefix(class, nvme):
		return kubelet.Storage
	default:
		return ""
	}
}

func hexID(text string) string {
	if !pciID.MatchString(text) {
		return ""
	}
	return strings.TrimPrefix(text, "0x")
}

func interfaces(f files, folder string) (names []string) {
	for _, entry := range f.names(folder) {
		switch {
		case entry == "net" || entry == "nvme" || entry == "infiniband":
			names = append(names, f.names(folder+"/"+entry)...)
		case strings.HasPrefix(entry, "virtio"):
			names = append(names, f.names(folder+"/"+entry+"/net")...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
