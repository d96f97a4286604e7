package plugin

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const statefulSetWithAClaim = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: %d
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template: {spec: {containers: [{name: db, resources: {limits: {cpu: 3, memory: 64Mi}}}]}}
`

// localVolume is free unless it is given a claim.
func localVolume(name, node, claim string) string {
	text := fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: disks, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}`, name, node)
	if claim == "" {
		return text + "}}\n"
	}
	return text + fmt.Sprintf(`, claimRef: {namespace: shop, name: %s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, namespace: shop}, spec: {volumeName: %s, accessModes: [ReadWriteOnce]}}
`, claim, name)
}

func storageClass(fields string) string {
	return "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, " + fields + "}\n"
}

func textFile(tb testing.TB, text string) string {
	path := filepath.Join(tb.TempDir(), "objects.yaml")
	fixture.Write(tb, path, []byte(text))
	return path
}

func TestVolumesTieReplicasToNodes(t *testing.T) {
	hosts := synthetic.Labs("a", "b", "b")
	hosts[0].Hold("hog", "4-15", mi, "1")
	nodes := clusterFile(t, hosts)
	installed := csiDriver("csi.example.test", "") + csiNodes("csi.example.test", 25, 25, 25)
	fit := func(replicas int, storage string) result {
		return fitText(t, fmt.Sprintf(statefulSetWithAClaim, replicas), "--from", nodes, "--from", textFile(t, installed+storage))
	}
	const inZone = "allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [%s]}]}]"
	dynamic := storageClass(waitsForItsPod + "provisioner: csi.example.test")
	static := storageClass(waitsForItsPod + "provisioner: kubernetes.io/no-provisioner")

	fit(6, dynamic).expect(t, 0, "Fits")
	fit(
		1,
		storageClass(waitsForItsPod+"provisioner: csi.example.test, "+fmt.Sprintf(inZone, "a")),
	).expect(t, 1, "Does not fit", "allows only some nodes")
	fit(6, storageClass(waitsForItsPod+"provisioner: csi.example.test, "+fmt.Sprintf(inZone, "b"))).expect(t, 0, "Fits")
	fit(
		1,
		storageClass("provisioner: csi.example.test, "+fmt.Sprintf(inZone, "a, b")),
	).expect(t, 1, "Not known to fit", "before its pod has a node")

	free := localVolume("v0", "n0", "") + localVolume("v1", "n1", "") + localVolume("v2", "n1", "")
	fit(2, static+free).expect(t, 0, "Admit 2: n1", "Reject VolumeBinding")
	fit(3, static+free).expect(t, 1, "Does not fit", "room for 2 of 3")

	// Only the second replica has to go to the node that is full.
	bound := dynamic + localVolume("v0", "n1", "data-db-0") + localVolume("v1", "n0", "data-db-1")
	fit(1, bound).expect(t, 0, "Fits")
	fit(2, bound).expect(t, 1, "Does not fit")

	quota := "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: disks, namespace: shop}, spec: {hard: {requests.storage: 2Gi}}}"
	fit(2, dynamic+quota).expect(t, 0, "Fits")
	fit(3, dynamic+quota).expect(t, 1, "Does not fit", "3Gi of requests.storage")
}

func TestReplicasThatShareAClaimForOneNodeAreNotKnownToFit(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [%s]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {
 volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [{name: app}]}}}}`
	from := []string{"--from", fixture.Path("examples", "fleet.json")}
	fitText(t, fmt.Sprintf(manifest, "ReadWriteMany"), from...).expect(t, 0, "Fits")
	fitText(t, fmt.Sprintf(manifest, "ReadWriteOnce"), from...).expect(t, 1, "only one node at a time")
}

func TestAClaimOfTheManifestCountsAgainstTheQuota(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {
 volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [{name: app}]}}`
	quota := textFile(
		t,
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: shop, namespace: shop}, spec: {hard: {requests.storage: 2Gi}}}",
	)
	from := []string{"--from", fixture.Path("examples", "fleet.json"), "--from", quota}
	fitText(t, fmt.Sprintf(manifest, "2Gi"), from...).expect(t, 0, "Fits")
	fitText(t, fmt.Sprintf(manifest, "3Gi"), from...).expect(t, 1, "Does not fit", "3Gi of requests.storage")
}

func TestAClaimThatNoPodMountsCountsAgainstTheQuota(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backup},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: app}]}}`
	present := textFile(t, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: shop, namespace: shop},
 spec: {hard: {requests.storage: 3Gi}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: logs, namespace: shop},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	from := []string{"--from", fixture.Path("examples", "fleet.json"), "--from", present}
	fitText(t, fmt.Sprintf(manifest, "2Gi"), from...).expect(t, 0, "Fits")
	fitText(t, fmt.Sprintf(manifest, "3Gi"), from...).expect(t, 1, "Not known to fit", "add 3Gi of requests.storage")
}

func TestWhatAControllerCreatesCountsAgainstTheQuota(t *testing.T) {
	const template = "template: {spec: {containers: [{name: app}]}}"
	for counted, manifest := range map[string]string{
		"count/replicasets.apps":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {" + template + "}}",
		"count/controllerrevisions.apps": "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {" + template + "}}",
		"count/jobs.batch": "{apiVersion: batch/v1, kind: CronJob, metadata: {name: web}, " +
			"spec: {schedule: '@daily', jobTemplate: {spec: {" + template + "}}}}",
	} {
		for _, command := range []string{"fit", "place"} {
			t.Run(command+" "+counted, func(t *testing.T) {
				ask := func(used int) result {
					quota := fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: shop, namespace: shop}, "+
						"spec: {hard: {%s: 4}}, status: {used: {%[1]s: %d}}}", counted, used)
					return numaWithInput(t, manifest, command, "-n", "shop", "-f", "-",
						"--from", fixture.Path("examples", "fleet.json"), "--from", textFile(t, quota))
				}
				ask(3).expect(t, 0)
				ask(4).expect(t, 1, "may add 1 of "+counted)
			})
		}
	}
}

func TestAQuotaOnReplicaSetsCanStopARollout(t *testing.T) {
	const manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: app}]}}}}"
	fit := func(status string) result {
		quota := "{apiVersion: v1, kind: ResourceQuota, metadata: {name: shop, namespace: shop}, spec: {hard: {count/replicasets.apps: 4}}, " +
			"status: {" + status + "}}"
		return fitText(t, manifest, "--from", fixture.Path("examples", "fleet.json"), "--from", textFile(t, quota))
	}
	fit("used: {count/replicasets.apps: 3}").expect(t, 0, "Fits")
	fit("used: {count/replicasets.apps: 4}").expect(t, 1, "Not known to fit", "may add 1 of count/replicasets.apps")
	fit("").expect(t, 1, "Not known to fit", "not known how many")
}
