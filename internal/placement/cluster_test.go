package placement_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func TestUnknownIsNotYes(t *testing.T) {
	reportOf := func(text string) *placement.Report {
		report, err := placement.DecodeReport([]byte(text))
		if err == nil {
			t.Errorf("%s decodes without an error", text)
		}
		return report
	}
	for words, spoil := range map[string]func(*world){
		"it has no CustomNodeResource": func(w *world) { w.SetReport("node", nil) },
		"it has no zones yet":          func(w *world) { w.SetReport("node", reportOf(`{}`)) },
		"written by another producer": func(w *world) {
			w.SetReport("node", reportOf(`{"status":{"topologyZone":[{"type":"Socket","name":"0"}]}}`))
		},
		"it is damaged": func(w *world) {
			w.SetReport("node", reportOf(`{"spec":{"nodeResourceProperties":[{"propertyQuantity":"1e-999999999"}]}}`))
		},
		"too many pinned pods": func(w *world) {
			*w.host.Topology.Allocations = w.host.Topology.Allocations.Summarized()
			w.publish()
		},
		"its allocations are stale": func(w *world) {
			w.host.Topology.Taints = []kubelet.TaintKey{kubelet.TaintStale}
			w.publish()
		},
		"its cgroups have drifted": func(w *world) {
			w.host.Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
			w.publish()
		},
		"its numascout pod is not ready": func(w *world) {
			w.update("agent", func(pod *corev1.Pod) { setReady(pod, corev1.ConditionFalse) })
		},
		"that wrote its data is gone": func(w *world) { w.remove("agent") },
	} {
		t.Run(words, func(t *testing.T) {
			w := newWorld(t, withAgent(threeAndTwo()))
			// An idle agent writes nothing, so the object's age must not count.
			w.now = w.now.Add(1000 * time.Hour)
			w.expect(oneCPU, placement.Fits, "")
			spoil(w)
			w.expect(oneCPU, placement.Untrusted, words)
			for _, allow := range []bool{false, true} {
				attempt := w.Begin(newPod("candidate", oneCPU), allow)
				fixture.Expect(t, "acceptance", allow, attempt.Accepts(attempt.Decide(w.schedulerNode(), nil)))
			}
			fixture.Expect(t, "the untrusted nodes", 1, w.Stats().UntrustedNodes)
		})
	}
}

func TestAllowingUntrustedNodesAllowsNoKnownRefusal(t *testing.T) {
	host := threeAndTwo()
	host.Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
	newWorld(t, host).expect(fourCPUs, placement.NoRoom, "TopologyAffinityError")
}

func TestTheAgentsOwnPodNeverWaitsForItsObject(t *testing.T) {
	w := newWorld(t, twoByFour())
	w.SetReport("node", nil)
	pod := newPod("agent", oneCPU)
	pod.Labels = map[string]string{"app.kubernetes.io/name": "numascout"}
	for kind, want := range map[string]bool{"DaemonSet": true, "ReplicaSet": false} {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		attempt := w.Begin(pod, false)
		fixture.Expect(t, kind, want, attempt.Accepts(attempt.Decide(w.schedulerNode(), nil)))
	}
}

func TestAnObjectThatNamesNoAgentNeedsOneOnlyIfTheClusterHasAny(t *testing.T) {
	host := withAgent(threeAndTwo())
	host.Topology.Agent = kubelet.PodRef{}
	w := newWorld(t, host)
	w.update("agent", func(pod *corev1.Pod) { setReady(pod, corev1.ConditionFalse) })
	w.expect(oneCPU, placement.Untrusted, "no ready numascout pod")
	w.update("agent", func(pod *corev1.Pod) { pod.Labels = nil })
	w.expect(oneCPU, placement.Fits, "")
}

func TestAPodInFlightNeverExpires(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.bind(newPod("slow", threeCPUs))
	w.now = w.now.Add(time.Hour)
	w.Sweep()
	w.expect(threeCPUs, placement.NoRoom, "")
	fixture.Expect(t, "its age", time.Hour, w.Stats().OldestInFlight)

	// Once it runs and is still not listed, it is the object that is wrong. Only the clock moves on.
	w.update("slow", func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &metav1.Time{Time: w.now}
	})
	w.expect(threeCPUs, placement.NoRoom, "")
	w.now = w.now.Add(time.Minute)
	w.expect(threeCPUs, placement.Untrusted, "is not in its CustomNodeResource")
}

func TestAHolderIsMatchedByNameOnlyIfItsUIDIsUnknown(t *testing.T) {
	for uid, inFlight := range map[string]int{"uid-first": 0, kubelet.UnknownUID: 0, "uid-of-its-predecessor": 1} {
		host := threeAndTwo()
		host.Topology.Allocations.Pods[0].Pod.UID = uid
		fixture.Expect(t, uid, inFlight, newWorld(t, host).Stats().PodsInFlight)
	}
}

func TestAHolderIsReleasedOnlyIfItsPodWasSeenToLeave(t *testing.T) {
	t.Run("never seen", func(t *testing.T) {
		host := threeAndTwo()
		host.Pods = nil
		newWorld(t, host).expect(fourCPUs, placement.NoRoom, "")
	})
	t.Run("the scheduler hears of the deletion first", func(t *testing.T) {
		w := newWorld(t, threeAndTwo())
		w.removeQuietly("first")
		w.expect(fourCPUs, placement.Fits, "")
	})
	t.Run("the object stays behind for long", func(t *testing.T) {
		w := newWorld(t, threeAndTwo())
		w.remove("first")
		w.now = w.now.Add(time.Hour)
		w.Sweep()
		w.expect(fourCPUs, placement.Fits, "")
	})
	t.Run("a static pod outlives its mirror", func(t *testing.T) {
		host := threeAndTwo()
		host.Pods[0].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		w := newWorld(t, host)
		w.remove("first")
		w.expect(fourCPUs, placement.NoRoom, "")
	})
}

func TestEvictedPodsAreReleased(t *testing.T) {
	w := newWorld(t, withAgent(threeAndTwo()))
	attempt := w.Begin(newPod("urgent", fourCPUs), false)
	all := w.pods
	trial := placement.Node{Object: w.host.Node, Pods: func() []*corev1.Pod { return nil }}
	fixture.Expect(t, "with every pod evicted", placement.Fits, attempt.Decide(trial, all).Outcome)
	fixture.Expect(t, "as the node is", placement.NoRoom, attempt.Decide(w.schedulerNode(), nil).Outcome)
}

func TestANominatedPodKeepsItsRoom(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.terminate("first")
	w.terminate("second")
	w.pods = append(w.pods, newPod("nominated", fourCPUs), newPod("nominated-too", fourCPUs))
	w.expect(oneCPU, placement.NoRoom, "")
}

func TestPreemptionWaitsOnlyForPodsThatAreExpectedSoon(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.bind(newPod("large", threeCPUs))
	for _, want := range []bool{true, false} {
		attempt := w.Begin(newPod("urgent", twoCPUs), false)
		attempt.Decide(w.schedulerNode(), nil)
		fixture.Expect(t, "waiting", want, attempt.AwaitsSettling())
		w.now = w.now.Add(placement.SettlingTime)
	}
}

func TestClearingsRankThePodsOfEachNUMANode(t *testing.T) {
	host := twoByFour().Hold("a", "0-1", 64*mi, "0").Hold("b", "2", 64*mi, "0")
	host.Hold("c", "3", 64*mi, "0").Hold("d", "4", 64*mi, "1")
	w := newWorld(t, host)
	got := w.Begin(newPod("urgent", fourCPUs), false).Clearings(w.schedulerNode())
	fixture.Expect(t, "the clearings", []placement.Clearing{{"uid-a": 2, "uid-b": 0, "uid-c": 0}, {"uid-d": 0}}, got)
}

func (w *world) wait(name, text string) {
	pod := newPod(name, text)
	w.pending = append(w.pending, pod)
	w.Begin(pod, false).Decide(w.schedulerNode(), nil)
}

func (w *world) expectWoken(want ...string) {
	w.t.Helper()
	var got []string
	for _, pod := range w.Wake("node") {
		got = append(got, pod.Name)
	}
	fixture.Expect(w.t, "the woken pods", want, got)
}

func TestOnlyPodsThatTheNodeCouldNowTakeAreWoken(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.wait("fits-later", fourCPUs)
	w.wait("too-large", "cpu=5 memory=64Mi")
	w.wait("refused-by-another-plugin", oneCPU)
	w.expectWoken()
	before := w.changes
	w.unpublish("second")
	w.remove("second")
	fixture.Expect(t, "the changes reported", before+2, w.changes)
	w.expectWoken("fits-later")
	w.expectWoken()
}

func TestAPodIsWokenToPreemptOnceANodeIsTrusted(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.SetReport("node", nil)
	w.wait("urgent", fourCPUs)
	w.expectWoken()
	w.publish()
	w.expectWoken("urgent")
}

func TestNoWakeUpIsLost(t *testing.T) {
	for range 200 {
		w := newWorld(t, twoByFour())
		text, err := json.Marshal(codec.ToCNR(w.host.Topology))
		fixture.Must(t, err)
		report, err := placement.DecodeReport(text)
		fixture.Must(t, err)
		w.SetReport("node", nil)
		var woken []*corev1.Pod
		var group sync.WaitGroup
		group.Go(func() {
			w.SetReport("node", report)
			woken = w.Wake("node")
		})
		decision := w.decide(oneCPU)
		group.Wait()
		if decision.Outcome != placement.Fits && len(woken) == 0 {
			t.Fatal("the pod was turned away by the old data, and not woken by the new")
		}
	}
}

func TestDecisionsLastUntilSomethingChanges(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	// A refusal is a node's own, whereas all nodes share the decision that a shape fits.
	first, changes := w.decide(fourCPUs), w.changes
	w.host.Topology.Conditions[0].Message = "other words"
	w.host.Topology.FindingsOmitted = 3
	w.publish()
	fixture.Expect(t, "the changes reported for an update that does not matter", changes, w.changes)
	fixture.Expect(t, "that the decision is reused", true, w.decide(fourCPUs) == first)

	w.generation++
	second := w.decide(fourCPUs)
	fixture.Expect(t, "that a new generation reuses it", false, second == first)
	w.host.Hold("third", "1-2", 64*mi, "0")
	w.publish()
	fixture.Expect(t, "that a new object reuses it", false, w.decide(fourCPUs) == second)
}

func TestSweepForgetsWhatIsGone(t *testing.T) {
	w := newWorld(t, threeAndTwo())
	w.wait("kept", fourCPUs)
	w.Begin(newPod("deleted-during-its-attempt", fourCPUs), false)
	w.Sweep()
	fixture.Expect(t, "the waiting pods", 1, w.Stats().WaitingPods)

	w.remove("first")
	w.remove("second")
	w.SetReport("node", nil)
	node := w.host.Node
	w.host.Node, w.now = nil, w.now.Add(time.Hour)
	w.Sweep()
	w.host.Node = node
	fixture.Expect(t, "the nodes that are remembered", 0, w.Stats().UntrustedNodes)
}

func TestReasonsNameNothingOfOneNode(t *testing.T) {
	a := newWorld(t, threeAndTwo()).decide(fourCPUs).Reason()
	b := newWorld(t, twoByFour().Hold("x", "0-3", 200*mi, "0").Hold("y", "7", 64*mi, "1")).decide(fourCPUs).Reason()
	if a != b || !strings.Contains(a, "needs 4 CPUs and 64Mi on one NUMA node") {
		t.Errorf("got %q and %q", a, b)
	}
}
