package cache_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/test/fixture"
)

func TestAPodIsTriedAgainOnceItsReasonIsNoLongerTrue(t *testing.T) {
	nothing, publish := func(*world) {}, (*world).publish
	deleteObject := func(w *world) { w.SetReport("node", nil) }
	removeAgent := func(w *world) { w.remove("agent") }
	terminate := func(w *world) { w.terminate("first") }
	bindSmallPod := func(w *world) { w.bind(NewPod("small", "cpu=100m memory=1Mi")) }
	for name, c := range map[string]struct {
		before, after func(*world)
		isTried       bool
	}{
		"the object arrives, and has no room":  {deleteObject, publish, true},
		"the object arrives, without an agent": {func(w *world) { deleteObject(w); removeAgent(w) }, publish, true},
		"a full node loses its agent":          {nothing, removeAgent, true},
		"another pod takes the room that was to come": {terminate, func(w *world) {
			w.remove("first")
			w.bind(w.host.Hold("third", "1", 64*mi, "0").Pods[3])
			w.publish()
		}, true},
		"the object is still missing": {deleteObject, bindSmallPod, false},
		"a full node stays full":      {nothing, bindSmallPod, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, withAgent(ThreeAndTwo()))
			c.before(w)
			w.wait("pod", FourCPUs)
			c.after(w)
			w.expectWoken()
			fixture.Expect(t, "that it is tried again", c.isTried, len(w.Sweep()) == 1)
			fixture.Expect(t, "the pods that are tried a second time", nil, w.Sweep())
		})
	}
}

func TestReasonsAreCorrectedAFewAtATime(t *testing.T) {
	w := newWorld(t, ThreeAndTwo())
	w.SetReport("node", nil)
	for i := range 7 {
		w.wait(fmt.Sprint("pod-", i), FourCPUs)
	}
	w.publish()
	w.expectWoken()
	fixture.Expect(t, "the first sweep's", w.pending[:5], w.Sweep())
	w.now = w.now.Add(cache.SweepInterval)
	fixture.Expect(t, "the second sweep's", w.pending[5:], w.Sweep())
}
