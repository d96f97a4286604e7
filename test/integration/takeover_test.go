package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// Each object is formatted with the Node's name and UID.
const (
	katalystsObject = `
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  name: %[1]s
  labels: {kubernetes.io/os: linux}
  annotations: {katalyst.kubewharf.io/cpu_overcommit_ratio: "1.50"}
  ownerReferences: [{apiVersion: v1, kind: Node, name: %[1]s, uid: "%[2]s", controller: true, blockOwnerDeletion: true}]
spec:
  nodeResourceProperties:
  - {propertyName: numa, propertyQuantity: "2"}
  - {propertyName: nbw, propertyQuantity: "-1"}
  - {propertyName: ""}
  taints: [{key: node.katalyst.kubewharf.io/Busy, effect: NoSchedule, qosLevel: reclaimed_cores}]
status:
  topologyPolicy: none
  resources: {allocatable: {resource.katalyst.kubewharf.io/reclaimed_millicpu: 4k}}
  topologyZone:
  - type: Socket
    name: "0"
    resources: {}
    children:
    - {type: NIC, name: eth0, resources: {allocatable: {resource.katalyst.kubewharf.io/net_bandwidth: 10k}}}
    - {type: Numa, name: "0", resources: {allocatable: {cpu: "8"}}, allocations: [{consumer: default/long-gone/1234, requests: {cpu: "2"}}]}
`
	rtesObject = `
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata:
  name: %[1]s
  annotations: {k8stopoawareschedwg/rte-update: periodic, topology.node.k8s.io/fingerprint: pfp0v0010123456789abcdef}
  ownerReferences: [{apiVersion: v1, kind: Node, name: %[1]s, uid: "%[2]s"}]
attributes:
- {name: nodeTopologyPodsFingerprint, value: pfp0v0010123456789abcdef}
- {name: nodeTopologyPodsFingerprintMethod, value: all}
- {name: topologyManagerScope, value: pod}
- {name: topologyManagerPolicy, value: restricted}
zones:
- {name: node-0, type: Node, costs: [{name: node-0, value: 10}], resources: [{name: cpu, capacity: "8", allocatable: "6", available: "6"}]}
`
	nfdsObject = `
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata:
  name: %[1]s
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: node-feature-discovery, uid: "not-%[2]s"}]
topologyPolicies: [None]
attributes: [{name: topologyManagerPolicy, value: none}, {name: topologyManagerScope, value: container}]
zones:
- {name: node-7, type: Node, resources: [{name: memory, capacity: 8Gi, allocatable: 7Gi, available: 7Gi}]}
`
)

// takeOver stores another producer's object, sees an agent leave it alone, and starts one that does not.
func takeOver(
	t *testing.T,
	n *rig.Node,
	resource dynamic.ResourceInterface,
	producer, text string,
) (theirs *unstructured.Unstructured) {
	object := &unstructured.Unstructured{}
	fixture.Must(t, yaml.Unmarshal(fmt.Appendf(nil, text, n.Name, n.UID), &object.Object))
	theirs, err := resource.Create(t.Context(), object, metav1.CreateOptions{FieldManager: producer})
	fixture.Must(t, err)
	if status, found := object.Object["status"]; found {
		theirs.Object["status"] = status
		theirs, err = resource.UpdateStatus(t.Context(), theirs, metav1.UpdateOptions{FieldManager: producer})
		fixture.Must(t, err)
	}
	n.Run("a", rig.App(1, 4, 5))

	agent := n.StartAgent()
	n.AwaitStatus(`written by "` + producer + `" and are left alone`)
	n.AwaitEvent(n.Name, "--take-over")
	n.Polls(2)
	agent.Stop()
	untouched, err := resource.Get(t.Context(), n.Name, metav1.GetOptions{})
	fixture.Must(t, errors.Join(err, rig.Equal(theirs, untouched)))

	agent = n.StartAgent("--take-over")
	n.AwaitExact()
	n.CNRs.Await("our mark", func(object *cnr.CustomNodeResource) error {
		return rig.Equal("true", object.Labels[codec.ManagedLabel])
	})

	// The flag is needed only once.
	agent.Stop()
	n.Run("b", rig.App(2, 8, 9))
	n.StartAgent()
	n.AwaitExact()
	return theirs
}

func TestTakeOverFromKatalyst(t *testing.T) {
	n := newNode(t)
	theirs := takeOver(t, n, n.CNRResource(), "katalyst-agent", katalystsObject)
	object := n.AwaitTaints("node.katalyst.kubewharf.io/Busy")
	var properties []string
	for _, property := range object.Spec.NodeResourceProperties {
		properties = append(properties, property.PropertyName)
	}
	node, err := codec.FromCNR(object)
	fixture.Must(t, errors.Join(
		err,
		rig.Equal(n.Machine.NUMA, node.Machine.NUMA),
		rig.Equal(theirs.GetUID(), object.UID),
		rig.Equal(theirs.GetOwnerReferences(), object.OwnerReferences),
		rig.Equal(theirs.GetAnnotations(), object.Annotations),
		rig.Equal("linux", object.Labels["kubernetes.io/os"]),
		rig.Equal([]string{"numa", "nbw", "", "cpu", "memory", "cis"}, properties),
		rig.Equal("4", object.Spec.NodeResourceProperties[0].PropertyQuantity.String()),
		rig.Equal(
			1,
			len(object.Status.Resources.Allocatable),
		),
		rig.Equal("SingleNUMANodeContainerLevel", object.Status.TopologyPolicy),
	))
}

func TestTakeOverOfATopology(t *testing.T) {
	for producer, text := range map[string]string{
		"resource-topology-exporter": rtesObject,
		"nfd-topology-updater":       nfdsObject,
	} {
		t.Run(producer, func(t *testing.T) {
			n := newNode(t)
			theirs := takeOver(t, n, n.NRTResource(), producer, text)
			object, annotations := n.AwaitExactNRT(), theirs.GetAnnotations()
			delete(annotations, "topology.node.k8s.io/fingerprint")
			fixture.Must(t, errors.Join(
				rig.Equal(
					theirs.GetUID(),
					object.UID,
				),
				rig.Equal(annotations, object.Annotations),
				rig.Equal(4, len(object.Zones)),
				rig.Equal(nil, object.TopologyPolicies),
				rig.Equal(4, len(object.Attributes)),
				rig.Equal(
					nrtapi.AttributeInfo{Name: "topologyManagerPolicy", Value: "single-numa-node"},
					object.Attributes[0],
				),
				rig.Equal(
					true,
					slices.ContainsFunc(
						object.OwnerReferences,
						func(owner metav1.OwnerReference) bool { return owner.UID == n.UID },
					),
				),
			))
		})
	}
}

func TestAnEarlierAgentsTopologyPoliciesAreRemoved(t *testing.T) {
	n, agent := busyNode(t)
	agent.Stop()
	patch := []byte(`{"topologyPolicies": ["SingleNUMANodeContainerLevel"]}`)
	_, err := n.NRTResource().
		Patch(t.Context(), n.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "numascout"})
	fixture.Must(t, err)
	n.NRTs.Await("the field", func(object *nrtapi.NodeResourceTopology) error {
		return rig.Equal(1, len(object.TopologyPolicies))
	})
	n.StartAgent()
	n.NRTs.Await("the field to go", func(object *nrtapi.NodeResourceTopology) error {
		return rig.Equal(nil, object.TopologyPolicies)
	})
}
