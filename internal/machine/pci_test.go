package machine

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestPCIDevices(t *testing.T) {
	host := twoSockets()
	add := func(address, class, node string, files ...string) string {
		dir := "sys/devices/pci0000:00/" + address
		host.link(pciDir+"/"+address, "../../../devices/pci0000:00/"+address)
		host.set(dir+"/class", class)
		host.set(dir+"/numa_node", node)
		for i := 0; i < len(files); i += 2 {
			host.set(dir+"/"+files[i], files[i+1])
		}
		return dir
	}
	add("0000:00:00.0", "0x060000", "2")
	add("0000:00:17.0", "0x010601", "2")
	card := add(
		"0000:10:00.0",
		"0x020000",
		"2",
		"vendor",
		"0x15b3",
		"device",
		"0x101d",
		"net/ens1/mtu",
		"1500",
		"infiniband/mlx5_0/uevent",
		"",
	)
	host.link(card+"/driver", "../../../bus/pci/drivers/mlx5_core")
	for _, function := range []string{"0000:10:00.2", "0000:10:00.3"} {
		host.link(add(function, "0x020000", "2")+"/physfn", "../0000:10:00.0")
	}
	add("0000:11:00.0", "0x020000", "-1", "sriov_numvfs", "8", "virtio3/net/eth0/mtu", "1500")
	add("0000:20:00.0", "0x030200", "10", "vendor", "", "device", "junk")
	add("0000:21:00.0", "0x120000", "7", "vendor", "0x1002")
	add("0000:22:00.0", "0x120000", "2", "vendor", "0x1da3")
	add("10000:01:00.0", "0x010802", "", "nvme/nvme0/serial", "S1")
	add("0000:30:00.0", "0x030000", "2", "vendor", "0x102b", "device", "0x0536") // a BMC's Matrox G200eW3
	add("0000:31:00.0", "0x030000", "2", "vendor", "0x1a03", "device", "0x2000") // a BMC's ASPEED
	add("0000:32:00.0", "0x030000", "2", "vendor", "0x19e5", "device", "0x1711") // Huawei's iBMC
	add("0000:33:00.0", "0x030000", "2", "vendor", "0x10de", "device", "0x1db1") // a GPU of the same class
	add("not-an-address", "0x020000", "2")

	want := []kubelet.PCIDevice{
		{
			Address: "0000:10:00.0", Kind: kubelet.NIC, NUMA: 2, Vendor: "15b3", Device: "101d", Driver: "mlx5_core",
			Interfaces: []string{"ens1", "mlx5_0"}, VirtualFunctions: 2,
		},
		{
			Address:          "0000:11:00.0",
			Kind:             kubelet.NIC,
			NUMA:             kubelet.NoNUMA,
			Interfaces:       []string{"eth0"},
			VirtualFunctions: 8,
		},
		{Address: "0000:20:00.0", Kind: kubelet.GPU, NUMA: 10},
		{Address: "0000:21:00.0", Kind: kubelet.GPU, NUMA: kubelet.NoNUMA, Vendor: "1002"},
		{Address: "0000:33:00.0", Kind: kubelet.GPU, NUMA: 2, Vendor: "10de", Device: "1db1"},
		{Address: "10000:01:00.0", Kind: kubelet.Storage, NUMA: kubelet.NoNUMA, Interfaces: []string{"nvme0"}},
	}
	if diff := cmp.Diff(want, host.read(t).PCI); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedDevices(t *testing.T) {
	machine, err := Read(os.DirFS(fixture.Machine(t)))
	fixture.Must(t, err)
	got := map[string]string{}
	for _, device := range machine.PCI {
		for _, name := range device.Interfaces {
			got[name] = device.Driver
		}
	}
	if diff := cmp.Diff(map[string]string{"eth0": "virtio-pci", "nvme0": "nvme"}, got); diff != "" {
		t.Error(diff)
	}
}
