package cache_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// awaitDevices tries a pod that the node accepts, and that lacks devices in its home.
func (w *world) awaitDevices(deadline time.Time) *cache.Attempt {
	pod := WithClaim(NewPod("waiting", TwoCPUs))
	w.pending = append(w.pending, pod)
	attempt := w.Begin(pod)
	attempt.AwaitDevices("node", attempt.Decide(w.schedulerNode(), cache.Trial{}).Home, deadline)
	return attempt
}

func (w *world) wakesAPod() bool { return w.Wake("node", func() []*corev1.Pod { return nil }) != nil }

func TestAPodThatLacksDevicesIsWokenOnlyByAnotherHome(t *testing.T) {
	w := newWorld(t, TwoByFour())
	fixture.Expect(t, "preemption is held back", false, w.awaitDevices(time.Time{}).HoldsPreemption())
	fixture.Expect(t, "it waits for devices", true, w.WaitsForDevices("uid-waiting"))
	w.bind(w.host.Hold("small", "0", 64*mi, "0").Pods[0])
	w.publish()
	fixture.Expect(t, "woken by a pod that leaves its home as it was", false, w.wakesAPod())
	fixture.Expect(t, "due by time", nil, w.pass(cache.Patience))
	w.bind(w.host.Hold("large", "1-2", 64*mi, "0").Pods[1])
	w.publish()
	fixture.Expect(t, "woken by a pod that takes its room", true, w.wakesAPod())
}

func TestAPodEvictsNobodyUntilItsWaitForAClaimIsOver(t *testing.T) {
	w := newWorld(t, TwoByFour())
	attempt := w.awaitDevices(w.now.Add(time.Second))
	fixture.Expect(t, "its nomination is kept", true, attempt.IsHoldingPreemption())
	fixture.Expect(t, "preemption is held back", true, attempt.HoldsPreemption())
	fixture.Expect(t, "due early", nil, w.pass(time.Second/2))
	fixture.Expect(t, "due at the deadline", w.pending, w.pass(time.Second/2))
	fixture.Expect(t, "due again", nil, w.pass(time.Second))
}

func TestAPodHasEndedOnceEitherWatchSaysSo(t *testing.T) {
	host := ThreeAndTwo()
	for _, pod := range host.Pods {
		WithClaim(pod)
	}
	w := newWorld(t, host)
	ended := func() []cache.EndedPod { return w.Begin(NewPod("next", OneCPU)).EndedPodsOn("node") }
	w.terminate("first")
	w.pass(time.Hour)
	fixture.Expect(t, "while it terminates", nil, ended())
	w.unpublish("first")
	fixture.Expect(t, "once the object lacks it", []cache.EndedPod{{UID: w.pod("first").UID, Deadline: w.now.Add(cache.Patience)}}, ended())
	w.pass(cache.Patience)
	second := w.pod("second").UID
	w.remove("second")
	fixture.Expect(t, "later, once the other is deleted", []cache.EndedPod{{UID: second, Deadline: w.now.Add(cache.Patience)}}, ended())
}

func TestTheHomeOnAnEmptyNodeIsTheKubeletsFirstChoice(t *testing.T) {
	w := newWorld(t, TwoByFour().Hold("tenant", "0-3", 64*mi, "0"))
	attempt := w.Begin(WithClaim(NewPod("pod", TwoCPUs)))
	fixture.Expect(t, "now", "1", attempt.Decide(w.schedulerNode(), cache.Trial{}).Home.NUMA.String())
	fixture.Expect(t, "if empty", "0", attempt.HomeIfEmpty(w.host.Node).NUMA.String())
}

func TestALastResortHasNoClearHome(t *testing.T) {
	w := newWorldWith(t, TwoByFour(), cache.Settings{AllowUntrustedNodes: true})
	w.SetReport("node", nil)
	fixture.Expect(t, "the home is unclear", true, w.try(WithClaim(NewPod("pod", TwoCPUs))).Home.IsUnclear)
}

func TestAHomeIsUnclearOnANodeThatTakesThePodWhileItsAgentIsAway(t *testing.T) {
	w := newWorld(t, withAgent(TwoByFour().Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer).Devices(kubelet.GPUToken, "0", "1")))
	w.remove("agent")
	decision := w.try(WithClaim(NewPod("unpinned", string(kubelet.GPUToken)+"=1")))
	fixture.Expect(t, "the pod is accepted", true, decision.Accepts())
	fixture.Expect(t, "its home is unclear", true, decision.Home.IsUnclear)
}
