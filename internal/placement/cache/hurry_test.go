package cache_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestOnlyALongBurstPassesOverNodesThatNeedASearch(t *testing.T) {
	// Counting proves nothing of a pod whose init container has a CPU.
	shape := func(number int) string {
		return fmt.Sprintf("init: cpu=1 memory=1Mi; app: cpu=1 memory=%dMi", 1+number)
	}
	f := newFleet(t, 2, func(name string, _ int) *synthetic.Host { return NewServer(name).Host })
	const empty, busy = 0, 1
	for number := range 3 {
		f.Reserve(NewPod(fmt.Sprint("in-flight-", number), shape(number)), f.nodes[busy].Object.Name)
	}
	asked := 0
	onBusyNode := func(name string) placement.Outcome {
		asked++
		decisions := f.try(NewPod(name, shape(asked)))
		fixture.Expect(t, "the empty node", placement.Fits, decisions[empty].Outcome)
		return decisions[busy].Outcome
	}
	for onBusyNode(fmt.Sprint("pod-", asked)) == placement.Fits {
		if asked > 10_000 {
			t.Fatal("the searches are not bounded")
		}
	}
	fixture.Expect(t, "that a short burst is searched in full", true, asked > 20)
	fixture.Expect(t, "a pod that is tried again", placement.Fits, onBusyNode("pod-0"))
	f.nodes = []cache.Node{f.nodes[busy]}
	fixture.Expect(t, "a pod without another node", placement.Fits, f.try(NewPod("alone", shape(20_000)))[0].Outcome)
}
