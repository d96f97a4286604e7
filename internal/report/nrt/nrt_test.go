package nrt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
)

func reportOf(numa ...int) report.Report {
	node := kubelet.Node{
		Allocations: &kubelet.Allocations{
			Devices: []kubelet.Device{
				{Resource: "x/gpu", ID: "0", NUMA: kubelet.NewIDSet(0)},
				{Resource: "x/dongle", ID: "0"},
			},
		},
	}
	for i, id := range numa {
		distances := map[int]int{}
		for _, other := range numa {
			distances[other] = 20
		}
		distances[id] = 10
		node.Machine.NUMA = append(
			node.Machine.NUMA,
			kubelet.NUMANode{
				ID:        id,
				CPUs:      kubelet.NewIDSet(i),
				Distances: distances,
				Memory:    kubelet.Amounts{kubelet.Memory: 1 << 30},
			},
		)
	}
	return report.Report{Node: node, Initialized: true}
}

func TestZonesAreDenseAndEndAt63(t *testing.T) {
	var got []string
	node := reportOf(0, 2, 250).Node
	totals, _ := node.ZoneTotals()
	for _, zone := range nrt.Zones(node.Machine, totals) {
		line := fmt.Sprint(zone.Type, " ", zone.Name, " ", zone.Costs)
		for _, resource := range zone.Resources {
			line += fmt.Sprintf(" %s=%s", resource.Name, &resource.Available)
		}
		got = append(got, line)
	}
	want := []string{
		"Node node-0 [{node-0 10} {node-2 20}] cpu=1 memory=1Gi x/gpu=1",
		"Node node-1 []",
		"Node node-2 [{node-0 20} {node-2 10}] cpu=1 memory=1Gi",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFingerprintCountsWhatTheSchedulerCounts(t *testing.T) {
	r := reportOf(0)
	add := func(name string, phase kubelet.PodPhase, guaranteed bool, container kubelet.Container) {
		namespace, name, _ := strings.Cut(name, "/")
		r.Counted = append(r.Counted, kubelet.Pod{
			Ref: kubelet.PodRef{
				PodName: kubelet.PodName{Namespace: namespace, Name: name},
			},
			Phase:      phase,
			Guaranteed: guaranteed,
			Containers: []kubelet.Container{container},
		})
	}
	memory, gpu := kubelet.Amounts{kubelet.Memory: 1}, kubelet.Amounts{"x/gpu": 1}
	add(
		"ns1/n1",
		kubelet.PodRunning,
		true,
		kubelet.Container{Resources: kubelet.Resources{MilliCPU: 2000, Requests: memory}},
	)
	add(
		"ns1/n2",
		kubelet.PodRunning,
		true,
		kubelet.Container{Resources: kubelet.Resources{MilliCPU: 500, Requests: memory}},
	)
	add("ns2/n1", kubelet.PodRunning, false, kubelet.Container{Resources: kubelet.Resources{Requests: gpu}})
	add(
		"ns3/n1",
		kubelet.PodRunning,
		false,
		kubelet.Container{Init: true, Resources: kubelet.Resources{Requests: kubelet.Amounts{"x/dongle": 1}}},
	)
	add(
		"ns3/n2",
		kubelet.PodRunning,
		true,
		kubelet.Container{Sidecar: true, Resources: kubelet.Resources{MilliCPU: 1000}},
	)
	add(
		"not/pending",
		kubelet.PodPending,
		true,
		kubelet.Container{Resources: kubelet.Resources{MilliCPU: 2000, Requests: memory}},
	)
	add(
		"not/burstable",
		kubelet.PodRunning,
		false,
		kubelet.Container{
			Resources: kubelet.Resources{
				MilliCPU: 2000,
				Requests: kubelet.Amounts{kubelet.Memory: 1, "hugepages-2Mi": 1},
			},
		},
	)
	add(
		"not/native",
		kubelet.PodRunning,
		false,
		kubelet.Container{
			Resources: kubelet.Resources{Requests: kubelet.Amounts{"deviceclass.resource.kubernetes.io/gpu": 1}},
		},
	)
	// The published test vector for those five names. With the policy unknown, it is the first attribute.
	const five = "pfp0v001b92008c14168b3a6"
	expectFive := func(informer nrt.InformerMode, want bool) {
		t.Helper()
		if got := nrt.FromNode(r.Node, nil, r.Counted, informer).Attributes[0]; (got.Value == five) != want {
			t.Errorf("the %s informer got %+v", informer, got)
		}
	}
	expectFive(nrt.InformerDedicated, true)
	expectFive(nrt.InformerShared, true)

	r.Counted[0].Phase, r.Counted[1].Phase = kubelet.PodSucceeded, kubelet.PodFailed
	expectFive(nrt.InformerDedicated, true)
	expectFive(nrt.InformerShared, false)
}

func TestFingerprintCountsADeviceRequestOfZero(t *testing.T) {
	fingerprintWith := func(requests corev1.ResourceList) string {
		pod := &corev1.Pod{
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		}
		pods := []kubelet.Pod{kubelet.PodFromAPI(pod)}
		return nrt.FromNode(reportOf(0).Node, nil, pods, nrt.InformerDedicated).Attributes[0].Value
	}
	zero := fingerprintWith(corev1.ResourceList{"x/gpu": resource.MustParse("0")})
	one := fingerprintWith(corev1.ResourceList{"x/gpu": resource.MustParse("1")})
	if none := fingerprintWith(nil); zero != one || zero == none {
		t.Errorf("got %s for zero devices, %s for one, and %s for no request", zero, one, none)
	}
}
