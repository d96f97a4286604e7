package codec

import (
	"testing"

	"github.com/numascout/numascout/api/cnr"
)

// merged also checks what holds for any contributions.
func merged(t *testing.T, text string) *cnr.CustomNodeResource {
	t.Helper()
	object, contributions := ToCNR(oddNode()), fromYAML[[]Contribution](t, text)
	Merge(object, contributions)
	same(t, fromYAML[[]Contribution](t, text), contributions)
	same(t, oddNode(), readBack(t, object))
	return object
}

func TestEarlierContributionWins(t *testing.T) {
	object, ours := merged(t, `
	- labels: {both: first}
	  spec:
	    nodeResourceProperties: [{propertyName: rack, propertyValues: [first]}]
	    taints: [{key: hot, value: first, effect: NoSchedule, qosLevel: shared_cores}]
	  status:
	    resources: {allocatable: {x.io/both: 1}}
	    conditions: [{type: Cool, status: "True"}]
	    nodeMetricStatus: {updateTime: "2030-01-01T00:00:00Z"}
	    topologyZone: [{type: Numa, name: "11", attributes: [{name: both, value: first}]}, {type: Fan, name: f, attributes: [{name: both, value: first}]}]
	- labels: {both: second, only: second}
	  annotations: {note: second}
	  spec:
	    nodeResourceProperties: [{propertyName: rack, propertyValues: [second]}]
	    taints: [{key: hot, value: second, effect: NoSchedule, qosLevel: shared_cores}]
	  status:
	    resources: {allocatable: {x.io/both: 2, x.io/only: 2}}
	    conditions: [{type: Cool, status: "False"}]
	    nodeMetricStatus: {updateTime: "2031-01-01T00:00:00Z"}
	    topologyZone: [{type: Numa, name: "11", attributes: [{name: both, value: second}]}, {type: Fan, name: f, attributes: [{name: both, value: second}]}]
	`), ToCNR(oddNode())
	same(t, map[string]string{ManagedLabel: "true", "both": "first", "only": "second"}, object.Labels)
	same(t, map[string]string{"note": "second"}, object.Annotations)
	same(
		t,
		append(ours.Spec.NodeResourceProperties, cnr.Property{PropertyName: "rack", PropertyValues: []string{"first"}}),
		object.Spec.NodeResourceProperties,
	)
	same(
		t,
		append(
			ours.Spec.Taints,
			cnr.Taint{Key: "hot", Value: "first", Effect: "NoSchedule", QoSLevel: cnr.SharedCores},
		),
		object.Spec.Taints,
	)
	same(t, append(ours.Status.Conditions, cnr.Condition{Type: "Cool", Status: "True"}), object.Status.Conditions)
	same(t, "[x.io/both=1 x.io/only=2]", amountsText(object.Status.Resources.Allocatable))
	same(t, 2030, object.Status.NodeMetricStatus.UpdateTime.UTC().Year())
	same(t, []string{
		"/Fan:f both=first", "/Numa:11 [cpu=0 memory=8Gi] of [cpu=0 memory=8Gi] both=first cpu_lists= sockets=",
	}, changedZones(oddNode(), object))
}

func TestNothingOfOursCanBeChangedOrForged(t *testing.T) {
	object := merged(t, `
	- labels: {numascout.dev/managed: "false", numascout.dev/new: x}
	  annotations: {numascout.dev/refusals: "[{}]"}
	  spec:
	    nodeResourceProperties: [{propertyName: cpu, propertyQuantity: 99}, {propertyName: cis, propertyValues: [avx512]}]
	    taints:
	    - {key: numascout.dev/drift, effect: NoExecute, qosLevel: shared_cores}
	    - {key: node.kubernetes.io/unschedulable, effect: NoSchedule, qosLevel: reclaimed_cores}
	  status:
	    topologyPolicy: None
	    conditions: [{type: AgentReady, status: "False"}, {type: PinningEnforced, status: "True"}]
	    topologyZone:
	    - {type: Machine, name: machine, attributes: [{name: mine, value: x}]}
	    - {type: Machine, name: another, attributes: [{name: numascout.dev/format, value: "9"}]}
	    - {type: Socket, name: "7", children: [{type: Fan, name: f}]}
	    - {type: Numa, name: "11", attributes: [{name: numa_distance, value: "1,2,3"}, {name: numascout.dev/lost, value: x}]}
	    - type: Socket
	      name: "0"
	      children:
	      - {type: Numa, name: "5", attributes: [{name: cpu_lists, value: "9"}]}
	      - {type: Numa, name: "02"}
	      - {type: L3CacheGroup, name: "9", attributes: [{name: cpu_lists, value: "9"}]}
	      - {type: NIC, name: inventory}
	      - type: Numa
	        name: "2"
	        resources: {allocatable: {cpu: 99, hugepages-2Mi: 1Gi, ephemeral-storage: 1, example.com/gpu: 4}, capacity: {memory: 1}}
	        allocations: [{consumer: ns/p/uid-p, requests: {memory: 1Gi}}, {consumer: ns/q/uid-q, requests: {cpu: 1}}, {consumer: ns/r/uid-r}]
	        siblings: [{type: Numa, name: "11"}]
	`)
	same(t, jsonText(ToCNR(oddNode())), jsonText(object))
}

// The shapes of Katalyst's headroom, GPU and network plugins.
func TestKatalystsZonesLandInOurTree(t *testing.T) {
	object := merged(t, `
	- plugin: katalyst
	  status:
	    topologyZone:
	    - type: Socket
	      name: "1"
	      children:
	      - {type: NIC, name: eth0, resources: {allocatable: {r.io/net_bandwidth: 0}}, allocations: [{consumer: ns/idle/uid}]}
	      - type: Numa
	        name: "10"
	        resources: {allocatable: {r.io/reclaimed_millicpu: 4000}}
	        allocations: [{consumer: ns/p/uid-p, requests: {r.io/reclaimed_millicpu: 500}}]
	        children:
	        - {type: GPU, name: a, resources: {allocatable: {example.com/gpu: 1}}, attributes: [{name: numascout.dev/format, value: "2"}]}
	        - {type: GPU, name: "0000:ff:00.0"}
	    - {type: NIC, name: "0000:01:00.0", attributes: [{name: speed, value: fast}]}
	`)
	same(t, []string{
		"/Socket:0/Numa:2/NIC:0000:01:00.0 numascout.dev/interfaces=eth0,eth1 numascout.dev/virtual-functions=8 speed=fast",
		"/Socket:0/Numa:10 [cpu=4 example.com/gpu=1 r.io/reclaimed_millicpu=4k] of [cpu=4 example.com/gpu=1] cpu_lists=2-5 numa_distance=13,10,41 sockets=0,1" +
			" ns/p/uid-p[cpu=1 example.com/gpu=1 r.io/reclaimed_millicpu=500] beside Numa:2[{distance 13}]",
		"/Socket:0/Numa:10/GPU:0000:ff:00.0 numascout.dev/source=plugin katalyst",
		"/Socket:0/Numa:10/GPU:a [example.com/gpu=1] of []",
		"/Socket:1/NIC:eth0 [r.io/net_bandwidth=0] of []",
	}, changedZones(oddNode(), object))
}
