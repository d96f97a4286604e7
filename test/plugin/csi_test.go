package plugin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/synthetic"
)

const waitsForItsPod = "volumeBindingMode: WaitForFirstConsumer, "

func csiDriver(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// csiNodes gives the nodes n0 and up that many attachments of the driver. A node with none lacks it.
func csiNodes(driver string, counts ...int) (text string) {
	for i, count := range counts {
		installed := ""
		if count > 0 {
			installed = fmt.Sprintf("{name: %s, nodeID: n%d, allocatable: {count: %d}}", driver, i, count)
		}
		text += fmt.Sprintf(
			"---\n{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n%d}, spec: {drivers: [%s]}}\n",
			i,
			installed,
		)
	}
	return text
}

func storageCapacity(name, label, capacity string) string {
	return fmt.Sprintf(`---
{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: %s, namespace: storage},
 storageClassName: disks, nodeTopology: {matchLabels: {%s}}, capacity: %s}
`, name, label, capacity)
}

// databases returns that many StatefulSets.
func databases(count, replicas int) string {
	var manifests []string
	for i := range count {
		manifest := fmt.Sprintf(statefulSetWithAClaim, replicas)
		manifests = append(manifests, strings.Replace(manifest, "{name: db}", fmt.Sprintf("{name: db%d}", i), 1))
	}
	return strings.Join(manifests, "---\n")
}

func TestANodeNeedsTheDriverAndAFreeAttachment(t *testing.T) {
	const driver = "csi.example.test"
	nodes := clusterFile(t, synthetic.Labs("a", "a"))
	fit := func(manifest, storage string, flags ...string) result {
		return fitText(t, manifest, append(flags, "--from", nodes, "--from", textFile(t, storage))...)
	}
	class := storageClass(waitsForItsPod + "provisioner: " + driver)
	plain, strict := class+csiDriver(driver, ""), class+csiDriver(driver, "preventPodSchedulingIfMissing: true")

	fit(databases(1, 3), plain+csiNodes(driver, 1, 2)).expect(t, 0, "Fits")
	fit(databases(1, 4), plain+csiNodes(driver, 1, 2)).expect(t, 1, "Does not fit", "can attach only so many", "room for 3 of 4")
	fit(databases(2, 2), plain+csiNodes(driver, 1, 2)).expect(t, 1, "Not known to fit", "than a node can attach")

	fit(databases(1, 1), plain+csiNodes(driver, 0, 2)).expect(t, 1, "Not known to fit", "lacks the CSI driver", "such as n0")
	fit(databases(1, 1), plain+csiNodes(driver, 0, 2), "--accept", "csidriver").expect(t, 0, "Fits")
	fit(databases(1, 2), strict+csiNodes(driver, 0, 2)).expect(t, 0, "Fits", "Reject NodeVolumeLimits")
	fit(databases(1, 3), strict+csiNodes(driver, 0, 2)).expect(t, 1, "Does not fit")

	fit(databases(1, 1), class).expect(t, 1, "Not known to fit", "CSINodes")

	// A class can name a driver that nobody has installed.
	fit(databases(1, 1), class+csiDriver("other.example.test", "")+csiNodes("other.example.test", 9, 9)).
		expect(t, 1, "Not known to fit", `lacks the CSI driver "csi.example.test"`)
	fit(databases(1, 1), storageClass(waitsForItsPod+"provisioner: rancher.io/local-path")).expect(t, 0, "Fits")

	// EKS has such a class from the start, and the driver only once it is added.
	inTree := storageClass(waitsForItsPod+"provisioner: kubernetes.io/aws-ebs") + csiDriver("efs.csi.aws.com", "")
	fit(databases(1, 1), inTree+csiNodes("ebs.csi.aws.com", 25, 25)).expect(t, 0, "Fits")
	fit(databases(1, 1), inTree+csiNodes("ebs.csi.aws.com", 0, 0)).expect(t, 1, "Not known to fit", "ebs.csi.aws.com")
}

func TestNewVolumesNeedCapacity(t *testing.T) {
	const driver = "csi.example.test"
	nodes := clusterFile(t, synthetic.Labs("a", "a"))
	installed := storageClass(waitsForItsPod+"provisioner: "+driver) + csiDriver(driver, "storageCapacity: true") + csiNodes(driver, 9, 9)
	fit := func(manifest, capacity string) result {
		return fitText(t, manifest, "--from", nodes, "--from", textFile(t, installed+capacity))
	}

	local := storageCapacity("a", "kubernetes.io/hostname: n0", "2500Mi") + storageCapacity("b", "kubernetes.io/hostname: n1", "1023Mi")
	fit(databases(1, 2), local).expect(t, 0, "Admit 2: n0", "Reject VolumeBinding")
	fit(databases(1, 3), local).expect(t, 1, "Does not fit", "only so much capacity", "room for 2 of 3")
	fit(databases(2, 1), local).expect(t, 0, "Fits")
	fit(databases(3, 1), local).expect(t, 1, "Not known to fit", "more than the capacity")

	zonal := storageCapacity("a", "topology.kubernetes.io/zone: a", "3Gi")
	fit(databases(1, 3), zonal).expect(t, 0, "Fits")
	fit(databases(1, 4), zonal).expect(t, 1, "Not known to fit", "more than the capacity")

	fit(databases(1, 1), "").expect(t, 1, "Not known to fit", "CSIStorageCapacities")
}

func TestGenericEphemeralVolumesTakeAttachments(t *testing.T) {
	const (
		driver = "csi.example.test"
		spec   = `containers: [{name: app}], volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {
 storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]`
		running = `---
{apiVersion: v1, kind: Pod, metadata: {name: web-5d4f-x, namespace: shop, labels: {app: web, pod-template-hash: 5d4f},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d4f, uid: a, controller: true}]},
 spec: {nodeName: n0, ` + spec + `}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: old}, status: {phase: Bound},
 spec: {storageClassName: disks, csi: {driver: ` + driver + `, volumeHandle: old}, claimRef: {namespace: shop, name: web-5d4f-x-scratch}}}
`
	)
	nodes := clusterFile(t, synthetic.Labs("a"))
	fit := func(name, strategy string, attachments int) result {
		manifest := fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 1, strategy: {%s},
 selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}}`, name, strategy, spec)
		storage := storageClass(waitsForItsPod+"provisioner: "+driver) + csiDriver(driver, "") + csiNodes(driver, attachments)
		return fitText(t, manifest, "--from", nodes, "--from", textFile(t, storage+running))
	}

	fit("other", "type: Recreate", 2).expect(t, 0, "Fits")
	fit("other", "type: Recreate", 1).expect(t, 1, "Does not fit", "can attach only so many")

	// The old pod gives up its attachment first, unless the rollout surges.
	fit("web", "type: Recreate", 1).expect(t, 0, "Fits")
	fit("web", "", 2).expect(t, 0, "Fits")
	fit("web", "", 1).expect(t, 1, "Not known to fit", "than a node can attach")
}
