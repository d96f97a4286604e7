package uninstall

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/test/fixture"
)

const sharedObject = `
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  name: node
  labels: {numascout.dev/managed: "true", plugin: a, other: b}
  annotations:
    numascout.dev/relayed: >-
      ["allocatable:plugin", "annotation:plugin", "capacity:plugin", "condition:plugin", "label:plugin",
      "package:plugin", "pool:plugin", "property:plugin", "status:nodeMetricStatus",
      "taint:plugin:NoSchedule:shared_cores"]
    plugin: a
    other: b
spec:
  nodeResourceProperties: [{propertyName: numa}, {propertyName: plugin}, {propertyName: other, newField: x}]
  taints:
  - {key: numascout.dev/stale, effect: NoSchedule, qosLevel: shared_cores}
  - {key: plugin, effect: NoSchedule, qosLevel: shared_cores}
  - {key: plugin, effect: NoSchedule, qosLevel: reclaimed_cores}
status:
  topologyPolicy: None
  topologyZone: [{type: Socket, name: "0"}]
  nodeMetricStatus: {updateTime: "2026-01-05T09:00:00Z"}
  conditions: [{type: AgentReady}, {type: plugin}, {type: other}]
  resources:
    allocatable: {plugin: "1", other: "2"}
    capacity: {plugin: "1", other: "2"}
    resourcePackages: [{packageName: plugin}, {packageName: other}]
    resourcePools: [{poolName: plugin}, {poolName: other}]
`

const othersPart = `
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata: {name: node, labels: {other: b}, annotations: {other: b}}
spec:
  nodeResourceProperties: [{propertyName: other, newField: x}]
  taints: [{key: plugin, effect: NoSchedule, qosLevel: reclaimed_cores}]
status:
  conditions: [{type: other}]
  resources:
    allocatable: {other: "2"}
    capacity: {other: "2"}
    resourcePackages: [{packageName: other}]
    resourcePools: [{poolName: other}]
`

func TestASharedObjectLosesWhatWasRelayedAndNothingElse(t *testing.T) {
	var stored, want unstructured.Unstructured
	fixture.Must(t, yaml.Unmarshal([]byte(sharedObject), &stored))
	fixture.Must(t, yaml.Unmarshal([]byte(othersPart), &want))
	client := fake.NewSimpleDynamicClient(runtime.NewScheme(), stored.DeepCopy()).Resource(customNodeResource().resource)
	fixture.Must(t, withdrawFromCNR(t.Context(), client, &stored))
	got, err := client.Get(t.Context(), "node", metav1.GetOptions{})
	fixture.Must(t, err)
	fixture.Expect(t, "the object", want.Object, got.Object)
}
