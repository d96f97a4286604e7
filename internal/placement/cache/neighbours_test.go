package cache_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// crowdedWorld has that many neighbours of all sizes, half in their init containers and half terminating.
func crowdedWorld(t testing.TB, policy kubelet.TopologyPolicy, neighbours int) *world {
	host := LargeHost().Policy(policy, kubelet.ScopeContainer).Devices(GPU, "0", "0", "0", "0", "1", "1", "1", "1")
	for i := range neighbours / 2 {
		numa := i % 2
		HoldInitMemory(host, fmt.Sprint("starting-", i), int64(i)*mi, fmt.Sprint(numa))
		host.Hold(fmt.Sprint("ending-", i), fmt.Sprint(numa*50+i), int64(64+i)*mi, fmt.Sprint(numa))
	}
	w := newWorld(t, host)
	for i := range neighbours / 2 {
		w.terminate(fmt.Sprint("ending-", i))
	}
	return w
}

var podsBesideACrowd = map[string]string{
	"plain": OneCPU,
	"GPU":   GPU + "=1",
	"init":  "init: cpu=1 memory=200Mi; app: cpu=2 memory=32Mi " + GPU + "=1",
}

func TestNeighboursThatCannotMatterHoldNoPodUp(t *testing.T) {
	for _, policy := range kubelet.TopologyPolicies() {
		w := crowdedWorld(t, policy, 40)
		for _, text := range podsBesideACrowd {
			w.expect(text, placement.Fits, "")
		}
		// With a pod in flight, no sample stands in for a search that gives up.
		w.bind(NewPod("in-flight", podsBesideACrowd["init"]))
		for _, text := range podsBesideACrowd {
			w.expect(text, placement.Fits, "")
		}
	}
}

// BenchmarkNeighbours is to be read as the ratio of 40 to 0. Each is the first attempt after a change to the node.
func BenchmarkNeighbours(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(podsBesideACrowd)) {
		for _, neighbours := range []int{0, 40} {
			b.Run(fmt.Sprint(name, "/", neighbours), func(b *testing.B) {
				w, pod := crowdedWorld(b, kubelet.PolicySingleNUMANode, neighbours), NewPod("pod", podsBesideACrowd[name])
				for b.Loop() {
					w.NotBound(pod, "node")
					w.try(pod)
				}
			})
		}
	}
}

func TestAPodWaitsHalfAMinuteAtMostForItsNeighbours(t *testing.T) {
	w := newWorld(t, TwoByFour().Hold("neighbour", "0", 600*mi, "0").Hold("other", "4-5", 64*mi, "1"))
	w.terminate("neighbour")
	fragile, large := w.wait("fragile", NeedsLessRoom), w.wait("large", FourCPUs)
	w.pass(cache.Patience - time.Second)
	w.expectWoken()
	w.pass(time.Second)
	w.expectWoken("fragile")
	fixture.Expect(t, "the pod that fits now", placement.Fits, w.try(fragile).Outcome)
	fixture.Expect(t, "the pod that fits later", placement.Deferred, w.try(large).Outcome)
	w.expect(NeedsLessRoom, placement.Deferred, "have room now, but may refuse the pod if terminating pods end just then")
}

func TestAStartThatWasSeenIsNoLongerAwaited(t *testing.T) {
	host := TwoByFour()
	HoldInitMemory(host, "first", 900*mi, "0")
	HoldInitMemory(host, "second", 900*mi, "1")
	w := newWorld(t, host)
	w.expect("cpu=1 memory=500Mi", placement.Deferred, "will have room once init containers have ended")
	w.update("second", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
	w.expect("cpu=1 memory=500Mi", placement.Fits, "")
}
