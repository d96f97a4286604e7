package corpus_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// clusterOf writes the object that the agent would publish, with the capture's Node and pods, as cluster.json.
func clusterOf(t *testing.T, root string, node kubelet.Node) (dir string) {
	object, err := json.Marshal(codec.ToCNR(node))
	fixture.Must(t, err)
	documents := [][]byte{
		object,
		fixture.Read(t, filepath.Join(root, "kubelet", "node.json")),
		fixture.Read(t, filepath.Join(root, "kubelet", "pods.json")),
	}
	dir = t.TempDir()
	fixture.Write(t, filepath.Join(dir, "cluster.json"), bytes.Join(documents, []byte("\n")))
	return dir
}

// deployment writes a manifest, and returns the flag that names it.
func deployment(t *testing.T, dir string, replicas int, limits string) (flag string) {
	const manifest = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app, resources: {limits: {%s}}}]}
`
	fixture.Write(t, filepath.Join(dir, "web.yaml"), fmt.Appendf(nil, manifest, replicas, limits))
	return "-f web.yaml"
}

// expectWarning runs fit in both formats. An empty warning stands for none.
func expectWarning(t *testing.T, dir, flags, warning string) {
	t.Helper()
	for format, heading := range map[string]string{"": "Warning:", " -o json": `"warnings"`} {
		output, status := numa(t, dir, "fit --from cluster.json "+flags+format)
		if status != 0 || strings.Contains(output, heading) != (warning != "") || !strings.Contains(oneLine(output), warning) {
			t.Errorf("%s: want the warning %q and exit status 0, got %d:\n%s", flags, warning, status, output)
		}
	}
}

// expectWarningInWhy adds a pending pod to the cluster, and asks why it waits.
func expectWarningInWhy(t *testing.T, dir, limits, warning string) {
	t.Helper()
	const pod = `apiVersion: v1
kind: Pod
metadata: {name: waiting, namespace: default, uid: waiting}
spec: {containers: [{name: app, image: app, resources: {requests: {%[1]s}, limits: {%[1]s}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
`
	fixture.Write(t, filepath.Join(dir, "pod.yaml"), fmt.Appendf(nil, pod, limits))
	output, _ := numa(t, dir, "why pod/waiting -n default --from cluster.json --from pod.yaml")
	if !strings.Contains(output, "waiting is pending") || strings.Contains(output, "Warning:") != (warning != "") ||
		!strings.Contains(oneLine(output), warning) {
		t.Errorf("%s: want the warning %q, got:\n%s", limits, warning, output)
	}
}

func TestADrainedNUMANodeIsFoundAndForeseen(t *testing.T) {
	root := fixture.Unpack(t, casePath("numa-memory-drained", "capture.tar.gz"))
	node := auditCapture(t, root)
	fixture.Expect(t, "alarms", []kubelet.FindingKind{kubelet.MemoryOverbooked}, alarms(node))
	fixture.Expect(t, "the pod", "train", node.Findings[0].Pod.Name)
	const seen = "about 7Gi still to touch, and 513Mi free or reclaimable there, since default/batch holds 14Gi"
	fixture.Expect(t, "seen", seen, node.Findings[0].Seen)

	dir := clusterOf(t, root, node)
	expectWarning(t, dir, "--cpu 2 --memory 1Gi", "the pod would get memory on NUMA 0 that unpinned pods or the host already use")
	expectWarning(t, dir, "--cpu 4 --memory 1Gi", "")
	expectWarningInWhy(t, dir, "cpu: 2, memory: 1Gi", "the pod would get memory on NUMA 0 that unpinned pods or the host already use")
	expectWarningInWhy(t, dir, "cpu: 4, memory: 1Gi", "")
}

func TestPageCacheDrainsNoNUMANode(t *testing.T) {
	root := fixture.Unpack(t, casePath("numa-memory-drained", "capture.tar.gz"))
	stats, err := filepath.Glob(filepath.Join(root, "sys/fs/cgroup/kubepods/burstable/*/*/memory.numa_stat"))
	fixture.Must(t, err)
	fixture.Write(t, stats[0], []byte("anon N0=4096 N1=0\nfile N0=15032385536 N1=0\n"))
	fixture.Write(t, filepath.Join(root, "sys/devices/system/node/node0/meminfo"), []byte(
		"Node 0 MemTotal: 16777216 kB\nNode 0 MemFree: 524288 kB\nNode 0 Active(file): 7340032 kB\nNode 0 Inactive(file): 7340032 kB\n"))
	fixture.Expect(t, "findings", nil, auditCapture(t, root).Findings)
}

func TestHugepagesThatCannotBeLocalAreFoundAndForeseen(t *testing.T) {
	root := fixture.Unpack(t, casePath("hugepages-on-another-node", "capture.tar.gz"))
	node := auditCapture(t, root)
	fixture.Expect(t, "alarms", []kubelet.FindingKind{kubelet.RemoteMemory}, alarms(node))
	fixture.Expect(t, "seen", "CPUs on NUMA 1, where there is 32Mi of hugepages-2Mi for its request of 64Mi", node.Findings[0].Seen)

	dir := clusterOf(t, root, node)
	const limits = "cpu: 1, memory: 64Mi, hugepages-2Mi: 16Mi"
	expectWarning(t, dir, deployment(t, dir, 2, limits), "")
	expectWarning(t, dir, deployment(t, dir, 3, limits), "after 2 replicas, the next would get CPUs on NUMA 1, "+
		"where there is 32Mi of hugepages-2Mi for its request of 16Mi and those of the other pinned containers")
}

func TestCPUsWithoutMemoryAreForeseen(t *testing.T) {
	root := fixture.Unpack(t, casePath("hugepages-on-another-node", "capture.tar.gz"))
	fixture.Write(t, filepath.Join(root, "sys/devices/system/node/node0/meminfo"), []byte("Node 0 MemTotal: 0 kB\nNode 0 MemFree: 0 kB\n"))
	dir := clusterOf(t, root, auditCapture(t, root))
	expectWarning(t, dir, "--cpu 2 --memory 64Mi", "the pod would get CPUs on NUMA 0, where there is no memory")
	expectWarning(t, dir, "--cpu 500m --memory 64Mi", "")
	expectWarningInWhy(t, dir, "cpu: 2, memory: 64Mi", "the pod would get CPUs on NUMA 0, where there is no memory")
}

func TestMemoryWithoutCPUsIsForeseen(t *testing.T) {
	dir := t.TempDir()
	fixture.Write(t, filepath.Join(dir, "cluster.json"), fixture.Read(t, casePath("cpuless-memory", "cluster.json")))
	expectWarning(t, dir, "--cpu 1500m --memory 24Gi", "the pod would get memory pinned to NUMA 2, where there are no CPUs")
	expectWarning(t, dir, deployment(t, dir, 2, "cpu: 1500m, memory: 12Gi"), "")
	expectWarning(t, dir, deployment(t, dir, 3, "cpu: 1500m, memory: 12Gi"), "after 2 replicas, the next would get memory pinned to NUMA 2")
	expectWarningInWhy(t, dir, "cpu: 1500m, memory: 24Gi", "the pod would get memory pinned to NUMA 2, where there are no CPUs")
}

func TestADeviceThatHasFailedWhileFreeIsForeseen(t *testing.T) {
	root := fixture.Unpack(t, casePath("numa-memory-drained", "capture.tar.gz"))
	node := auditCapture(t, root)
	file := filepath.Join(root, "kubelet", "node.json")
	// The Node's capacity comes before its allocatable.
	fixture.Write(t, file, bytes.Replace(fixture.Read(t, file), []byte(`"nvidia.com/gpu": "2"`), []byte(`"nvidia.com/gpu": "3"`), 1))
	dir := clusterOf(t, root, node)
	expectWarning(t, dir, "--cpu 4 --memory 1Gi --device nvidia.com/gpu=1", "leaves out 1 unhealthy device of nvidia.com/gpu")
	expectWarningInWhy(t, dir, "cpu: 1, memory: 1Gi, nvidia.com/gpu: 3", "leaves out 1 unhealthy device of nvidia.com/gpu")
	expectWarning(t, dir, "--cpu 4 --memory 1Gi", "")
}

func TestOnlyHardwareWithoutANUMANodeLeavesAlignmentUnknown(t *testing.T) {
	cluster := fixture.Read(t, casePath("kubevirt-never-aligned", "cluster.json"))
	for resource, want := range map[string]bool{
		"devices.kubevirt.io/kvm":       true,
		"devices.kubevirt.io/tun":       true,
		"devices.kubevirt.io/vhost-net": true,
		"smarter-devices/fuse":          true,
		"devices.kubevirt.io/nvme":      false,
		"macvtap.network.kubevirt.io/a": false,
		"nvidia.com/gpu":                false,
	} {
		dir := t.TempDir()
		fixture.Write(t, filepath.Join(dir, "cluster.json"), bytes.ReplaceAll(cluster, []byte("devices.kubevirt.io/kvm"), []byte(resource)))
		output, _ := numa(t, dir, "describe pod/launcher -n default -o json --from cluster.json")
		fixture.Expect(t, resource+" is aligned", want, strings.Contains(output, `"aligned": true`))
		fixture.Expect(t, resource+" is misaligned", false, strings.Contains(output, `"aligned": false`))

		// The node has one device, which its pod holds.
		free := bytes.ReplaceAll(fixture.Read(t, filepath.Join(dir, "cluster.json")), []byte(`\"id\":\"kvm0\"}`),
			[]byte(`\"id\":\"kvm0\"},{\"resource\":\"`+resource+`\",\"id\":\"kvm1\"}`))
		fixture.Write(t, filepath.Join(dir, "cluster.json"), bytes.ReplaceAll(free, []byte(resource+`": "1"}, "conditions"`),
			[]byte(resource+`": "2"}, "conditions"`)))
		output, _ = numa(t, dir, "fit --cpu 2 --memory 1Gi -o json --from cluster.json --device "+resource+"=1")
		fixture.Expect(t, resource+" fits", true, strings.Contains(output, `"verdict": "Admit"`))
		fixture.Expect(t, resource+" would be aligned", want, strings.Contains(output, `"aligned": true`))
	}
}
