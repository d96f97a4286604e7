package cache_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestAPodMustFitInEveryOrder(t *testing.T) {
	w := newWorld(t, ThreeAndTwo())
	w.bind(NewPod("large", ThreeCPUs))
	// If the new pod came first it would take NUMA node 0, and the pod in flight would be refused.
	w.expect(TwoCPUs, placement.Deferred, "have yet to admit earlier pods")
	w.expect(ThreeCPUs, placement.NoRoom, "TopologyAffinityError")

	w.host.Hold("large", "1-3", 64*mi, "0")
	w.publish()
	w.expect(TwoCPUs, placement.Fits, "")
}

func TestAGangMustFitInEveryOrder(t *testing.T) {
	w := newWorld(t, ThreeAndTwo())
	trial := cache.Trial{Members: []*corev1.Pod{NewPod("large", ThreeCPUs)}}
	got := w.Begin(NewPod("small", TwoCPUs)).Decide(w.schedulerNode(), trial)
	fixture.Expect(t, "the outcome", placement.Deferred, got.Outcome)
	fixture.Expect(t, "the reason", "node(s) would refuse a pod of the gang if its pods arrived in a certain order, "+
		"which waiting does not change", got.Reason())
}

func TestAPodThatWaitsForATerminatingPodInFlightSaysSo(t *testing.T) {
	w := newWorld(t, ThreeAndTwo())
	w.bind(NewPod("leaving", ThreeCPUs))
	w.terminate("leaving")
	w.expect(ThreeCPUs, placement.Deferred, "have room once terminating pods have ended")
}

func TestAPodInFlightIsAwaitedIfWhatSteeredItIsNotKnown(t *testing.T) {
	// An earlier pod of three CPUs would have pushed the one in flight to NUMA node 1.
	const twoThenFour = "a: cpu=2 memory=64Mi; b: cpu=4 memory=64Mi"
	for name, loseHistory := range map[string]func(*world){
		"it was there before the scheduler": func(w *world) {
			pod := NewPod("second", TwoCPUs)
			pod.Spec.NodeName = "node"
			w.pods = append(w.pods, pod)
			w.AddExistingPod(pod)
		},
		"the earlier pod has been forgotten": func(w *world) {
			w.bind(NewPod("first", ThreeCPUs))
			w.bind(NewPod("second", TwoCPUs))
			w.remove("first")
			w.pass(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, TwoByFour())
			loseHistory(w)
			w.expect(twoThenFour, placement.Deferred, "whose place is not known")
			w.expect(OneCPU, placement.Fits, "")
			w.host.Hold("second", "0-1", 64*mi, "0")
			w.publish()
			w.expect(twoThenFour, placement.Fits, "")
		})
	}
}

func TestMoreRoomCanMeanRefusal(t *testing.T) {
	t.Run("a terminating holder", func(t *testing.T) {
		w := newWorld(t, TwoByFour().Hold("neighbour", "0", 600*mi, "0").Hold("other", "4-5", 64*mi, "1"))
		w.expect(NeedsLessRoom, placement.Fits, "")
		w.terminate("neighbour")
		w.expect(NeedsLessRoom, placement.Deferred, "if terminating pods end just then")
		w.expect(FourCPUs, placement.Deferred, "will have room once terminating pods have ended")
		w.expect(TwoCPUs, placement.Fits, "")
		w.remove("neighbour")
		w.expect(NeedsLessRoom, placement.NoRoom, "TopologyAffinityError")
		w.expect(FourCPUs, placement.Fits, "")
	})
	t.Run("an init container's memory", func(t *testing.T) {
		for isInit, want := range map[bool]placement.Outcome{false: placement.Fits, true: placement.Deferred} {
			host := TwoByFour().Hold("other", "4-5", 64*mi, "1")
			block := []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: 600 * mi, NUMA: synthetic.IDs("0")}}
			*host.Topology.Allocations = host.Topology.Allocations.Assign(kubelet.PodAssignment{
				Pod: kubelet.PodFromAPI(NewPod("starting", OneCPU)).Ref,
				Containers: []kubelet.ContainerAssignment{
					{Name: "app", CPUs: synthetic.IDs("0")},
					{Name: "setup", Init: isInit, Memory: block},
				},
			})
			host.Run("starting", synthetic.App("app", OneCPU)).Status.QOSClass = corev1.PodQOSGuaranteed
			newWorld(t, host).expect(NeedsLessRoom, want, "")
		}
	})
}

func TestAPodThatLeftMayHaveSteeredAPodInFlight(t *testing.T) {
	// While the first pod is there, the second goes to NUMA node 1 and leaves 4 and 2 CPUs. Without it, 2 and 4.
	const twoThenFour = "a: cpu=2 memory=64Mi; b: cpu=4 memory=64Mi"
	for name, host := range map[string]*synthetic.Host{
		"it was published":       TwoByFour().Hold("first", "0-2", 64*mi, "0"),
		"it was never published": TwoByFour(),
	} {
		t.Run(name, func(t *testing.T) {
			for _, overlap := range []bool{true, false} {
				w := newWorld(t, host)
				if len(w.pods) == 0 {
					w.bind(NewPod("first", ThreeCPUs))
				}
				if overlap {
					w.bind(NewPod("second", TwoCPUs))
					w.remove("first")
				} else {
					w.remove("first")
					w.bind(NewPod("second", TwoCPUs))
				}
				want := map[bool]placement.Outcome{true: placement.Deferred, false: placement.Fits}
				w.expect(twoThenFour, want[overlap], "")
			}
		})
	}
}

func TestPodsThatLeftUnpublishedHoldNoPodUp(t *testing.T) {
	withoutMemoryManager := LargeHost().Policy(kubelet.PolicyNone, kubelet.ScopeContainer)
	withoutMemoryManager.Topology.Config.MemoryManager = kubelet.ManagerOff
	withoutMemoryManager.Topology.Allocations.Memory = nil
	mayKeepTraces := LargeHost().Policy(kubelet.PolicyRestricted, kubelet.ScopeContainer)
	for _, host := range []*synthetic.Host{LargeHost(), withoutMemoryManager, mayKeepTraces} {
		w := newWorld(t, host)
		for i := range 12 {
			w.bind(NewPod(fmt.Sprint("brief-", i), fmt.Sprintf("cpu=20 memory=%dMi", 100+i)))
		}
		for i := range 12 {
			w.remove(fmt.Sprint("brief-", i))
		}
		w.expect(OneCPU, placement.Fits, "")
		w.bind(NewPod("later", TwoCPUs))
		if host != mayKeepTraces {
			w.expect(OneCPU, placement.Fits, "")
		}
	}
}

func TestAPodThatLeftMayHaveSteeredAPodInFlightThroughAnother(t *testing.T) {
	// Only the first pod can push the second to NUMA node 1, where it takes the memory that the third needs.
	w := newWorld(t, TwoByFour().Hold("other", "0", 500*mi, "0"))
	w.bind(NewPod("first", ThreeCPUs))
	w.bind(NewPod("second", "cpu=1 memory=500Mi"))
	w.remove("first")
	w.bind(NewPod("third", "cpu=1 memory=600Mi"))
	w.remove("second")
	w.expect(OneCPU, placement.Deferred, "have yet to admit earlier pods")
}

func TestAPodOfAnyQoSClassCanHoldDevices(t *testing.T) {
	w := newWorld(t, TwoByFour().Devices(GPU, "0", "0", "1", "1"))
	w.bind(NewPod("best-effort", GPU+"=2"))
	w.bind(NewPod("burstable", "cpu=100m "+GPU+"=1"))
	w.expect(GPU+"=2", placement.NoRoom, "TopologyAffinityError")
	fixture.Expect(t, "the attempt of a pod that pins nothing", true, w.Begin(NewPod("plain", "cpu=1")) == nil)
}

func TestAPodThatWillHoldNothingIsNotInFlight(t *testing.T) {
	host := TwoByFour()
	host.Topology.Config.MemoryManager, host.Topology.Allocations.Memory = kubelet.ManagerOff, nil
	w := newWorld(t, host)
	w.bind(NewPod("fractional", "cpu=500m memory=64Mi"))
	w.bind(NewPod("licensed", "example.test/licence=1"))
	w.bind(NewPod("pinned", OneCPU))
	fixture.Expect(t, "the pods in flight", 1, w.Stats().PodsInFlight)
}
