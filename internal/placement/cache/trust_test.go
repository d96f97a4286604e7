package cache_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestUnknownIsNotYes(t *testing.T) {
	decode := func(text string) *placement.Report {
		report, err := placement.DecodeReport([]byte(text))
		if err == nil {
			t.Errorf("%s decodes without an error", text)
		}
		return report
	}
	for words, spoil := range map[string]func(*world){
		"it has no CustomNodeResource": func(w *world) { w.SetReport("node", nil) },
		"it has no zones yet":          func(w *world) { w.SetReport("node", decode(`{}`)) },
		"written by another producer": func(w *world) {
			w.SetReport("node", decode(`{"status":{"topologyZone":[{"type":"Socket","name":"0"}]}}`))
		},
		"it is damaged": func(w *world) {
			w.SetReport("node", decode(`{"status":{"topologyZone":[{"type":"Numa","resources":{"capacity":{"memory":"1e-999999999"}}}]}}`))
		},
		"too many pinned pods": func(w *world) {
			*w.host.Topology.Allocations = w.host.Topology.Allocations.Summarized()
			w.publish()
		},
		"its allocations are stale": func(w *world) {
			w.host.Topology.Taints = []kubelet.TaintKey{kubelet.TaintStale}
			w.publish()
		},
		"that of an earlier Node": func(w *world) {
			w.host.Node = w.host.Node.DeepCopy()
			w.host.Node.UID = "registered-again"
			w.AddNode(w.host.Node)
		},
		"its numascout pod is not ready": func(w *world) {
			w.update("agent", func(pod *corev1.Pod) { setReady(pod, corev1.ConditionFalse) })
		},
		"that wrote its data is gone": func(w *world) { w.remove("agent") },
	} {
		t.Run(words, func(t *testing.T) {
			for _, allow := range []bool{false, true} {
				settings := cache.Settings{UntrustedNodeTimeout: timeout, AllowUntrustedNodes: allow}
				w := newWorldWith(t, withAgent(ThreeAndTwo()), settings)
				// An idle agent writes nothing, so the object's age must not count.
				w.pass(1000 * time.Hour)
				w.expect(OneCPU, placement.Fits, "")
				spoil(w)
				if !allow {
					w.pass(timeout - time.Second)
					w.expect(OneCPU, placement.Untrusted, words)
					w.pass(time.Second)
				}
				w.expect(OneCPU, placement.LastResort, "")
				fixture.Expect(t, "the untrusted nodes", 1, w.Stats().UntrustedNodes)
			}
		})
	}
}

func TestTheAgentsOwnPodNeverWaitsForItsObject(t *testing.T) {
	w := newWorld(t, TwoByFour())
	w.SetReport("node", nil)
	pod := NewPod("agent", OneCPU)
	pod.Labels = map[string]string{"app.kubernetes.io/name": "numascout"}
	for kind, want := range map[string]bool{"DaemonSet": true, "ReplicaSet": false} {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		fixture.Expect(t, kind, want, w.try(pod).Accepts())
	}
}

func TestAnObjectThatNamesNoAgentNeedsOneOnlyIfTheClusterHasAny(t *testing.T) {
	host := withAgent(ThreeAndTwo())
	host.Topology.Agent = kubelet.PodRef{}
	w := newWorld(t, host)
	w.update("agent", func(pod *corev1.Pod) { setReady(pod, corev1.ConditionFalse) })
	w.expect(OneCPU, placement.Untrusted, "no ready numascout pod")
	w.update("agent", func(pod *corev1.Pod) { pod.Labels = nil })
	w.expect(OneCPU, placement.Fits, "")
}

func TestAPodInFlightNeverExpires(t *testing.T) {
	w := newWorld(t, ThreeAndTwo())
	w.bind(NewPod("slow", ThreeCPUs))
	w.now = w.now.Add(time.Hour)
	w.Sweep()
	w.expect(ThreeCPUs, placement.NoRoom, "")
	fixture.Expect(t, "its age", time.Hour, w.Stats().OldestInFlight)

	// Once it is admitted and still not listed, it is the object that is wrong. The node's clock does not count.
	w.update("slow", func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.StartTime = corev1.PodPending, &metav1.Time{Time: w.now.Add(time.Hour)}
	})
	w.expect(ThreeCPUs, placement.NoRoom, "")
	w.now = w.now.Add(time.Minute)
	w.expect(ThreeCPUs, placement.Untrusted, "is not in its CustomNodeResource")
	w.terminate("slow")
	w.expect(ThreeCPUs, placement.Untrusted, "is not in its CustomNodeResource")
}

func TestDriftLowersANodeAndChangesNoVerdict(t *testing.T) {
	host := ThreeAndTwo()
	host.Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
	w := newWorld(t, host)
	w.expect(FourCPUs, placement.NoRoom, "TopologyAffinityError")
	w.expect(OneCPU, placement.Fits, "")
	fixture.Expect(t, "that the decision notes the drift", true, w.decide(OneCPU).Drifted)
	fixture.Expect(t, "the trusted nodes", 1, w.Stats().TrustedNodes)
}

func TestALastResortTakesOnePodAtATimeAndNoShapeThatItHasRefused(t *testing.T) {
	w := newWorld(t, withAgent(ThreeAndTwo()))
	setAgentReady := func(status corev1.ConditionStatus) {
		w.update("agent", func(pod *corev1.Pod) { setReady(pod, status) })
	}
	setAgentReady(corev1.ConditionFalse)
	w.wait("waiting", OneCPU)
	w.pass(timeout)
	w.expectWoken("waiting")

	w.bind(NewPod("admitted", OneCPU))
	w.expect(FourCPUs, placement.Untrusted, "one pod at a time")
	w.admit("admitted")
	w.expect(FourCPUs, placement.LastResort, "")
	w.bind(NewPod("refused", FourCPUs))
	w.remove("refused")
	w.remove("admitted")
	w.expect(FourCPUs, placement.Untrusted, "has refused a pod like this one")
	w.expect(OneCPU, placement.LastResort, "")

	setAgentReady(corev1.ConditionTrue)
	w.expect(FourCPUs, placement.NoRoom, "")
	setAgentReady(corev1.ConditionFalse)
	w.expect(OneCPU, placement.Untrusted, "")
	w.pass(timeout)
	w.expect(FourCPUs, placement.LastResort, "")
}

func TestANodeThatCouldNotRefuseAPodTakesItWhileItsAgentIsAway(t *testing.T) {
	host := withAgent(TwoByFour().Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer))
	host.Topology.Config.MemoryManager, host.Topology.Allocations.Memory = kubelet.ManagerOff, nil
	w := newWorld(t, host)
	w.remove("agent")
	for range 2 {
		w.expect("cpu=100m memory=64Mi", placement.Fits, "")
		w.expect(GPU+"=1", placement.Fits, "")
		w.expect(OneCPU, placement.Untrusted, "")
		w.SetReport("node", nil)
	}
}

func TestAPodWithItsOwnResourcesWaitsForANodeThatWasNeverSeen(t *testing.T) {
	w := newWorld(t, withAgent(TwoByFour()))
	w.host.Node = w.host.Node.DeepCopy()
	w.host.Node.UID = "registered-again"
	pod := NewPod("whole", "")
	pod.Spec.Resources = new(synthetic.App("", OneCPU).Resources)
	pod.Status.QOSClass = corev1.PodQOSGuaranteed
	fixture.Expect(t, "the outcome", placement.Untrusted, w.try(pod).Outcome)
}

func TestANodeThatNumascoutDoesNotRunOnGetsWhatTheStockSchedulerWouldDo(t *testing.T) {
	withoutObject := func(host *synthetic.Host) *world {
		w := newWorldWith(t, host, cache.Settings{UntrustedNodeTimeout: time.Hour})
		w.SetReport("node", nil)
		return w
	}
	windows := withoutObject(TwoByFour().Label(corev1.LabelOSStable, "windows"))
	windows.bind(NewPod("in-flight", OneCPU))
	windows.expect(OneCPU, placement.LastResort, "")
	fixture.Expect(t, "the untrusted nodes", 0, windows.Stats().UntrustedNodes)

	for w, want := range map[*world]placement.Outcome{
		withoutObject(TwoByFour()):            placement.LastResort,
		withoutObject(withAgent(TwoByFour())): placement.Untrusted,
	} {
		w.expect(OneCPU, placement.Untrusted, "it has no CustomNodeResource")
		w.pass(2 * time.Minute)
		w.expect(OneCPU, want, "")
	}
}

func TestAPodThatIsLeftToChanceWaitsForTheTimeoutWhateverIsAllowed(t *testing.T) {
	// The first container may get the device that the second needs.
	host := TwoByFour().Devices(GPU, "0-1", "0").Hold("filler", "0-3", 64*mi, "0")
	w := newWorldWith(t, host, cache.Settings{UntrustedNodeTimeout: timeout, AllowUntrustedNodes: true})
	pod := w.wait("lucky", "a: cpu=100m memory=1Mi "+GPU+"=1; b: cpu=1 memory=1Mi "+GPU+"=1")
	fixture.Expect(t, "the outcome at first", placement.Uncertain, w.try(pod).Outcome)
	w.pass(timeout)
	w.expectWoken("lucky")
	fixture.Expect(t, "the outcome later", placement.LastResort, w.try(pod).Outcome)
}
