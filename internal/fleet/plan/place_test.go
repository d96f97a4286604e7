package plan_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/fleet/plan/spread"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func place(t *testing.T, f *fleet.Fleet, replicas int, spreads ...plan.Spread) (plan.Plan, string) {
	t.Helper()
	answer, err := plan.Place(f, threeCPUs(), replicas, spreads, fleet.Grouping{})
	fixture.Must(t, err)
	text := ""
	for _, at := range answer.Nodes {
		text += fmt.Sprint(at.Node, at.NUMA, " ")
	}
	return answer, text
}

func TestPlacePrefersAnEvenSpreadThenTheLeastStranded(t *testing.T) {
	hosts := synthetic.Labs("a", "a", "b")
	hosts[1].Hold("snug", "2-4", mi, "0")
	if _, got := place(t, synthetic.Fleet(hosts...), 4, plan.Spread{Key: fleet.KeyZone}); got != "n1[[1] [2]] n2[[1] [2]] " {
		t.Errorf("got %s", got)
	}
}

func TestPlaceClaimsNothingOfUnknownNodes(t *testing.T) {
	hosts := synthetic.Labs("a", "b")
	hosts[0].Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
	hosts[1].Topology.Taints = []kubelet.TaintKey{kubelet.TaintStale}
	f := synthetic.Fleet(hosts...)
	if answer, _ := place(
		t,
		f,
		3,
	); answer.Outcome != plan.Placed || answer.Unknown[0].Nodes[0] != "n1" ||
		answer.Warnings[0].Nodes[0] != "n0" {
		t.Errorf("got %+v", answer)
	}
	if answer, _ := place(
		t,
		f,
		2,
		plan.Spread{Key: fleet.KeyZone, Bounds: spread.Bounds{Min: 2}},
	); answer.Outcome != plan.PlanNotKnown ||
		answer.Short != 1 {
		t.Errorf("got %+v", answer)
	}
}

func TestWhatIf(t *testing.T) {
	hosts := synthetic.Labs("a", "a", "b", "c")
	for _, h := range hosts {
		h.Hold("hog-"+h.Node.Name, "2-15", 2000*mi, "0-1").Node.Spec.Unschedulable = true
	}
	hosts[0].AddMemory(3, kubelet.Memory, -1000*mi)
	f := synthetic.Fleet(hosts...)
	changed, err := plan.WhatIf(
		f,
		[]plan.Addition{{Pool: "rt", Count: 3}},
		[]plan.Removal{{Key: fleet.KeyZone, Value: "b"}},
		fleet.Grouping{},
	)
	fixture.Must(t, err)
	if answer, _ := place(t, changed, 1); answer.Outcome != plan.Impossible || plan.Stranded(answer.Displaced) != 1 {
		t.Errorf("the lost node's pod of 14 CPUs fits nowhere: got %+v", answer)
	}
	changed.Displaced = nil
	if answer, _ := place(t, changed, 9, plan.Spread{Key: fleet.KeyZone}); fmt.Sprint(answer.Groups) != "[{zone map[a:6 c:3]}]" {
		t.Errorf("new nodes must be empty, usual, and in the zones that are left: got %+v", answer)
	}
	if answer, _ := place(t, f, 1); len(f.Nodes) != 4 || answer.Outcome != plan.Impossible {
		t.Errorf("the original changed: %+v", answer)
	}
}
