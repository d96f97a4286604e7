package plugin

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// manyDefaults leaves out each field that the API server fills in.
const manyDefaults = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      initContainers:
      - {name: a, image: "example.test:5000/a", resources: &small {limits: {cpu: 3000m, memory: 64Mi}}}
      - {name: b, image: "b:latest", resources: *small}
      containers:
      - name: app
        image: example.test/app:1
        resources: {limits: {cpu: 3, memory: 64Mi}}
        ports: [{containerPort: 80}]
        env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        livenessProbe: {httpGet: {port: 80}}
        readinessProbe: {grpc: {port: 81}}
        lifecycle: {preStop: {httpGet: {port: 80}}}
      volumes:
      - {name: a}
      - {name: b, hostPath: {path: /b}}
      - {name: c, secret: {secretName: c}}
      - {name: d, configMap: {name: d}}
      - {name: e, downwardAPI: &files {items: [{path: e, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: f, projected: {sources: [{downwardAPI: *files}, {serviceAccountToken: {path: f}}]}}
`

func TestAnUnchangedManifestStartsNoRollout(t *testing.T) {
	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	for _, pod := range h.Pods {
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].UID = "apps/v1", "web"
	}
	fixture.Must(t, s.store(t.Context(), h))
	s.grant(t, "viewer", "")
	fit := func(original, edited string) result {
		manifest := strings.Replace(manyDefaults, original, edited, 1)
		return numaWithInput(t, manifest, "fit", "-f", "-", "--as", "viewer", "--kubeconfig", s.Kubeconfig)
	}
	fit("", "").expect(t, 1, "would stall", "is taken to have changed", `found no deployment "web"`)

	var web appsv1.Deployment
	fixture.Must(t, yaml.UnmarshalStrict([]byte(manyDefaults), &web))
	web.Spec.Template.Annotations = map[string]string{"kubectl.kubernetes.io/restartedAt": "2026-01-05T09:00:00Z"}
	deployments := s.client.AppsV1().Deployments("default")
	_, err := deployments.Create(t.Context(), &web, metav1.CreateOptions{})
	fixture.Must(t, err)
	setUpdated := func(pods int) {
		patch := fmt.Appendf(nil, `{"status": {"observedGeneration": 1, "replicas": 3, "updatedReplicas": %d}}`, pods)
		_, err := deployments.Patch(t.Context(), "web", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		fixture.Must(t, err)
	}
	setUpdated(2)
	fit("", "").expect(t, 1, "the rollout of deployment/web would stall")

	setUpdated(3)
	fit("", "").expect(t, 0, "keeps 3 pods", "the next rollout of deployment/web would stall", "room for all 3 pods")
	fit("replicas: 3", "replicas: 2").expect(t, 0, "keeps 2 pods")
	fit("replicas: 3", "replicas: 4").expect(t, 1, "keeps 3 pods", "scale it to 3.", "no room for a new pod of deployment/web")
	for original, edited := range map[string]string{
		"app:1":                                "app:2",
		"serviceAccountName: web":              "",
		"readinessProbe: {grpc: {port: 81}}":   "",
		"{httpGet: {port: 80}}":                "{httpGet: {port: 80}, periodSeconds: 5}",
		"- {name: a}":                          "",
		"metadata: {labels: {app: web}}":       "metadata: {labels: {app: web}, annotations: {checksum: x}}",
		"ports: [{containerPort: 80}]":         "ports: [{containerPort: 80, fieldOfNextRelease: 1}]",
		`image: "b:latest", resources: *small`: `image: "b:latest", resources: *small, imagePullPolicy: Never`,
	} {
		fit(original, edited).expect(t, 1, "the rollout of deployment/web would stall")
	}
	s.numa(t, "fit deploy/web").expect(t, 1, "the rollout of deployment/web would stall")
}

func TestAManifestWithoutReplicasKeepsTheirNumber(t *testing.T) {
	full := clusterFile(t, []*synthetic.Host{runWeb(synthetic.Lab("n0"), "ReplicaSet")})
	numa(t, "fit --from", full, "-f", workloadFile(t, "Deployment", "", "", 3)).expect(t, 1, "would stall with 0 of 3")
}

func TestAStatefulSetKeepsThePodsBelowItsPartition(t *testing.T) {
	// Only NUMA node 1 has room for a pod of 4 CPUs once the set's own pod has left it.
	h := synthetic.Lab("n0").Hold("other-a", "11", mi, "2").Hold("other-b", "15", mi, "3")
	own(h.Hold("web-10", "8-10", 64*mi, "2"), "StatefulSet", "web")
	own(h.Hold("web-11", "12-14", 64*mi, "3"), "StatefulSet", "web")
	own(h.Hold("web-12", "4-6", 64*mi, "1"), "StatefulSet", "web")
	fit := func(replicas, partition, cpus int) result {
		const spec = "replicas: %d\n  ordinals: {start: 10}\n  updateStrategy: {rollingUpdate: {partition: %d}}"
		manifest := workloadFile(t, "StatefulSet", fmt.Sprintf(spec, replicas, partition), "", cpus)
		return numa(t, "fit --from", clusterFile(t, []*synthetic.Host{h}), "-f", manifest)
	}
	fit(3, 0, 4).expect(t, 1, "room for 1 of 3 pods")
	fit(3, 1, 4).expect(t, 1, "keeps 1 pod", "room for 1 of 2 pods", "scale it to 2.")
	fit(3, 2, 4).expect(t, 0, "keeps 2 pods", "replaces 1 pod", "room for all 3 pods")
	fit(3, 9, 5).expect(t, 0, "keeps 3 pods")
	fit(4, 4, 1).expect(t, 1, "Not known to fit", "lacks pods below its partition")

	// The room of a pod that stays is not free for another.
	fit(5, 3, 2).expect(t, 1, "room for 1 of 2 pods")
}

func TestJobsThatRunOneAfterAnotherAreNotProvedTooMany(t *testing.T) {
	const manifest = `apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  replicatedJobs:
  - name: prepare
    replicas: 2
    template: &job {spec: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: 3, memory: 1Mi}}}]}}}}
  - {name: run, replicas: 2, template: *job, dependsOn: [{name: prepare, status: %s}]}
`
	from := clusterFile(t, synthetic.Labs("a"))
	for status, want := range map[string]string{"Ready": "Does not fit", "Complete": "Not known to fit"} {
		numaWithInput(t, fmt.Sprintf(manifest, status), "fit", "-f", "-", "--from", from).expect(t, 1, want)
	}
}

func TestTheNextRunOfAVolcanoCronJobMayStartBesideThisOne(t *testing.T) {
	const manifest = `apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata: {name: web}
spec:
  concurrencyPolicy: %s
  jobTemplate:
    spec:
      tasks: [{replicas: 3, template: {spec: {containers: [{name: app, resources: {limits: {cpu: 3, memory: 1Mi}}}]}}}]
`
	h := runWeb(synthetic.Lab("n0"), "Job")
	for _, pod := range h.Pods {
		pod.OwnerReferences[0].Name = "web-29500000"
	}
	from := clusterFile(t, []*synthetic.Host{h})
	for policy, status := range map[string]int{"Allow": 1, "Forbid": 0} {
		numaWithInput(t, fmt.Sprintf(manifest, policy), "fit", "--accept", "scheduler/volcano", "-f", "-", "--from", from).expect(t, status)
	}
}
