//go:build bench && linux

package plugin

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/synthetic"
)

// BenchmarkVolumes runs fit as a process, for a StatefulSet with one replica for each node, beside top on the same files.
// Each node has ten local volumes of other workloads.
func BenchmarkVolumes(b *testing.B) {
	const driver = "csi.example.test"
	plugin := buildPlugin(b)
	for _, nodes := range []int{100, 1000} {
		var hosts []*synthetic.Host
		var others, capacities, free, bound strings.Builder
		attachments := make([]int, nodes)
		for number := range nodes {
			node := fmt.Sprint("n", number)
			hosts = append(hosts, synthetic.New(node, benchHardware(number)))
			attachments[number] = 25
			for i := range 10 {
				others.WriteString(localVolume(fmt.Sprint(node, "-other-", i), node, fmt.Sprint("other-", node, "-", i)))
			}
			capacities.WriteString(storageCapacity(node, "kubernetes.io/hostname: "+node, "10Gi"))
			free.WriteString(localVolume(node, node, ""))
			bound.WriteString(localVolume(node, node, fmt.Sprint("data-db-", number)))
		}
		snapshot := saveHosts(b, filepath.Join(b.TempDir(), "cluster.json"), hosts...)
		manifest := textFile(b, fmt.Sprintf(statefulSetWithAClaim, nodes))
		static := storageClass(waitsForItsPod + "provisioner: kubernetes.io/no-provisioner")
		dynamic := storageClass(waitsForItsPod+"provisioner: "+driver) + csiDriver(driver, "storageCapacity: true") +
			csiNodes(driver, attachments...)
		for name, storage := range map[string]string{
			"new-volumes":   dynamic + capacities.String(),
			"free-volumes":  static + free.String(),
			"bound-volumes": static + bound.String(),
		} {
			b.Run(fmt.Sprint(nodes, "/", name), func(b *testing.B) {
				from := []string{"--from", snapshot, "--from", textFile(b, storage+others.String())}
				baseline := process(b, 0, plugin, append([]string{"top"}, from...)...)
				took := process(b, 0, plugin, append([]string{"fit", "-n", "shop", "-f", manifest}, from...)...)
				b.ReportMetric(took.cpuSeconds/baseline.cpuSeconds, "x-top-cpu")
			})
		}
	}
}
