package plan_test

import (
	"testing"

	"k8s.io/endpointslice/topologycache"

	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/test/synthetic"
)

// The controller's verdict must be the one that the table's figures suggest.
func TestNeedsAgreeWithTheController(t *testing.T) {
	for _, zones := range [][]string{{"a", "b"}, {"a", "b", "c"}, {"a", "a", "a", "a", "a", "b"}, {"a", "a", "a", "b", "b", "c", "d"}} {
		f, smallest := synthetic.Fleet(synthetic.Labs(zones...)...), 0
		for replicas := 1; replicas <= 3*len(zones); replicas++ {
			r, needs := plan.Route(f, threeCPUs(), replicas), 0
			for _, z := range r.Zones {
				needs += z.Needs
			}
			if r.Hints != (needs <= replicas) {
				t.Errorf("%v, %d replicas: the zones need %d, but the controller says %q", zones, replicas, needs, r.Reason)
			}
			if r.Hints && smallest == 0 {
				smallest = replicas
			}
		}
		if got := plan.Route(f, threeCPUs(), 1).Smallest; got != smallest || got == 0 {
			t.Errorf("%v: the smallest count is %d, not %d", zones, smallest, got)
		}
	}
}

func TestRoutingCountsOnlyWhatFits(t *testing.T) {
	hosts := synthetic.Labs("a", "b", "c", "d")
	hosts[0].Hold("x", "8-15", mi, "2")
	hosts[1].Hold("y", "4-15", mi, "2")
	hosts[3].Label("node-role.kubernetes.io/control-plane", "")
	if r := plan.Route(
		synthetic.Fleet(hosts...),
		threeCPUs(),
		6,
	); r.Hints || r.Endpoints != 4 || len(r.Zones) != 3 ||
		r.Zones[1].Overload != nil {
		t.Errorf("got %+v", r)
	}
	if r := plan.Route(
		synthetic.Fleet(synthetic.Labs("a", "a")...),
		threeCPUs(),
		2,
	); r.Hints || r.Smallest != 0 ||
		r.Reason != topologycache.InsufficientNodeInfo {
		t.Errorf("in one zone, got %+v", r)
	}
}
