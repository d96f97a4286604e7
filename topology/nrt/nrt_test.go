package nrt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/topology"
	"github.com/numascout/numascout/topology/model"
	"github.com/numascout/numascout/topology/nrt"
)

func report(numa ...int) topology.Report {
	node := model.Node{Books: &model.Books{Devices: []model.Device{{Resource: "x/gpu", ID: "0", NUMA: model.NewIDSet(0)}, {Resource: "x/dongle", ID: "0"}}}}
	for i, id := range numa {
		distances := map[int]int{}
		for _, other := range numa {
			distances[other] = 20
		}
		distances[id] = 10
		node.Machine.NUMA = append(node.Machine.NUMA, model.NUMANode{ID: id, CPUs: model.NewIDSet(i), Distances: distances, Memory: model.Amounts{model.Memory: 1 << 30}})
	}
	return topology.Report{Node: node, Settled: true}
}

func TestZonesAreDenseAndEndAt63(t *testing.T) {
	var got []string
	for _, zone := range nrt.FromReport(report(0, 2, 250)).Zones {
		line := fmt.Sprint(zone.Type, " ", zone.Name, " ", zone.Costs)
		for _, resource := range zone.Resources {
			line += fmt.Sprintf(" %s=%s", resource.Name, &resource.Available)
		}
		got = append(got, line)
	}
	want := []string{
		"Node node-0 [{node-0 10} {node-2 20}] cpu=1 memory=1Gi x/gpu=1", "Node node-1 []", "Node node-2 [{node-0 20} {node-2 10}] cpu=1 memory=1Gi",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsSaidBeforeAWholeReading(t *testing.T) {
	unsettled := report(0)
	unsettled.Settled = false
	if object := nrt.FromReport(unsettled); object != nil {
		t.Errorf("got %+v", object)
	}
}

func TestFingerprintCountsWhatTheSchedulerCounts(t *testing.T) {
	r := report(0)
	add := func(name string, phase model.PodPhase, guaranteed bool, container model.Container) {
		namespace, name, _ := strings.Cut(name, "/")
		r.Counted = append(r.Counted, model.Pod{
			Ref: model.PodRef{PodName: model.PodName{Namespace: namespace, Name: name}}, Phase: phase, Guaranteed: guaranteed, Containers: []model.Container{container},
		})
	}
	memory, gpu := model.Amounts{model.Memory: 1}, model.Amounts{"x/gpu": 1}
	add("ns1/n1", model.PodRunning, true, model.Container{MilliCPU: 2000, Requests: memory})
	add("ns1/n2", model.PodRunning, true, model.Container{MilliCPU: 500, Requests: memory})
	add("ns2/n1", model.PodRunning, false, model.Container{Requests: gpu})
	add("ns3/n1", model.PodRunning, false, model.Container{Sidecar: true, Requests: gpu})
	add("ns3/n2", model.PodRunning, true, model.Container{MilliCPU: 1000})
	add("not/pending", model.PodPending, true, model.Container{MilliCPU: 2000, Requests: memory})
	add("not/burstable", model.PodRunning, false, model.Container{MilliCPU: 2000, Requests: model.Amounts{model.Memory: 1, "hugepages-2Mi": 1}})
	add("not/init", model.PodRunning, false, model.Container{Init: true, Requests: gpu})
	add("not/in-no-zone", model.PodRunning, false, model.Container{Requests: model.Amounts{"x/dongle": 1}})
	// The published test vector for those five names. With the policy unknown, it is the first attribute.
	if got := nrt.FromReport(r).Attributes[0]; got.Value != "pfp0v001b92008c14168b3a6" {
		t.Errorf("got %+v", got)
	}
}
