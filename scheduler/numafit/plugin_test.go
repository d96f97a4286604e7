package numafit

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/placement/cache"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// threeAndTwo has three free CPUs on NUMA node 0 and two on NUMA node 1.
func threeAndTwo(name string) *synthetic.Host {
	return twoByFour(name).Hold(name+"-first", "0", 64*mi, "0").Hold(name+"-second", "4-5", 64*mi, "1")
}

func TestStatusCodesSteerPreemption(t *testing.T) {
	r := newRig(Args{}, time.Now)
	inFlight := threeAndTwo("in-flight")
	inFlight.Run("large", synthetic.App("app", "cpu=3 memory=64Mi")).Status.QOSClass = corev1.PodQOSGuaranteed
	damaged := twoByFour("damaged")
	damaged.Topology.Allocations.Memory = nil
	pod := podAsking("cpu=2 memory=64Mi")
	state := r.begin(t, pod)
	for node, want := range map[*framework.NodeInfo]fwk.Code{
		r.addHost(t, twoByFour("empty")): fwk.Success,
		r.addHost(t, twoByFour("full").Hold("a", "0-2", mi, "0").Hold("b", "4-6", mi, "1")): fwk.Unschedulable,
		r.addHost(t, inFlight):                 fwk.Unschedulable,
		r.addHost(t, damaged):                  fwk.UnschedulableAndUnresolvable,
		nodeInfoOf(twoByFour("new").Node, nil): fwk.UnschedulableAndUnresolvable,
	} {
		fixture.Expect(t, node.Node().Name, want, r.Filter(t.Context(), state, pod, node).Code())
	}
}

func TestAPodThatPinsNothingIsSkipped(t *testing.T) {
	r, state, pod := newRig(Args{}, time.Now), framework.NewCycleState(), podAsking("cpu=2")
	_, status := r.PreFilter(t.Context(), state, pod, nil)
	fixture.Expect(t, "PreFilter's code", fwk.Skip, status.Code())
	fixture.Expect(t, "PreScore's code", fwk.Skip, r.PreScore(t.Context(), state, pod, nil).Code())
}

func TestFilterWithoutPreFilterPassesNoPinnedPod(t *testing.T) {
	r := newRig(Args{}, time.Now)
	node := r.addHost(t, twoByFour("empty"))
	status := r.Filter(t.Context(), framework.NewCycleState(), podAsking("cpu=2 memory=1Mi"), node)
	if status.Code() != fwk.Error || !strings.Contains(status.Message(), "multiPoint") {
		t.Errorf("got %v: %s", status.Code(), status.Message())
	}
}

func TestATrialEvictionStaysInItsOwnStateAndNode(t *testing.T) {
	r := newRig(Args{}, time.Now)
	// With UIDs unknown, a holder on one node could be taken for a victim of its name on another.
	here, there := threeAndTwo("here"), twoByFour("there").Hold("here-first", "0", mi, "0")
	here.Topology.Allocations.Pods[0].Pod.UID = kubelet.UnknownUID
	there.Pods[0].UID = "another"
	node, other := r.addHost(t, here), r.addHost(t, there)
	pod := podAsking("cpu=4 memory=64Mi")
	state := r.begin(t, pod)
	expect := func(what string, want fwk.Code, state fwk.CycleState, node fwk.NodeInfo) {
		t.Helper()
		fixture.Expect(t, what, want, r.Filter(t.Context(), state, pod, node).Code())
	}

	trial, trialNode, victim := state.Clone(), node.Snapshot(), node.GetPods()[0]
	fixture.Must(t, trialNode.RemovePod(klog.Background(), victim.GetPod()))
	r.RemovePod(t.Context(), trial, pod, other.GetPods()[0], other)
	expect("with a victim on another node", fwk.Unschedulable, trial, trialNode)
	r.RemovePod(t.Context(), trial, pod, victim, trialNode)
	expect("with the victim", fwk.Success, trial, trialNode)
	expect("in the original state", fwk.Unschedulable, state, node)

	reprieve, reprieveNode := trial.Clone(), trialNode.Snapshot()
	reprieveNode.AddPodInfo(victim)
	r.AddPod(t.Context(), reprieve, pod, victim, reprieveNode)
	expect("with the victim put back", fwk.Unschedulable, reprieve, reprieveNode)
	expect("in the state from before that", fwk.Success, trial, trialNode)
}

func TestScoresPutAlignedNodesFirstAndUntrustedOnesLast(t *testing.T) {
	r := newRig(Args{AllowUntrustedNodes: true}, time.Now)
	misaligned := threeAndTwo("misaligned").Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
	misaligned.Topology.Config.MemoryManager, misaligned.Topology.Allocations.Memory = kubelet.ManagerOff, nil
	drifted := twoByFour("drifted")
	drifted.Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
	pod := podAsking("cpu=4 memory=64Mi")
	state := r.begin(t, pod)
	for node, want := range map[*framework.NodeInfo]int64{
		r.addHost(t, drifted):                        75,
		r.addHost(t, twoByFour("aligned")):           100,
		r.addHost(t, misaligned):                     90,
		nodeInfoOf(twoByFour("untrusted").Node, nil): 0,
	} {
		fixture.Expect(t, "Filter's code", fwk.Success, r.Filter(t.Context(), state, pod, node).Code())
		score, _ := r.Score(t.Context(), state, pod, node)
		fixture.Expect(t, node.Node().Name, want, score)
	}
}

func TestTheMessageOfManyNodesIsShort(t *testing.T) {
	r, pod := newRig(Args{}, time.Now), podAsking("cpu=4 memory=64Mi")
	state := r.begin(t, pod)
	fitError := &framework.FitError{NumAllNodes: 300}
	fitError.Diagnosis.NodeToStatus = framework.NewDefaultNodeToStatus()
	for i := range fitError.NumAllNodes {
		name := fmt.Sprint("node-", i)
		node := r.addHost(t, threeAndTwo(name).Hold(name+"-third", fmt.Sprint(1+i%3), int64(i+1)*mi, "0"))
		if i%100 == 0 {
			r.cluster.SetReport(name, nil)
		}
		fitError.Diagnosis.NodeToStatus.Set(name, r.Filter(t.Context(), state, pod, node))
	}
	fixture.Expect(t, "the message", `0/300 nodes are available: `+
		`297 node(s) would refuse the pod with TopologyAffinityError: `+
		`container "app" needs 4 CPUs and 64Mi on one NUMA node; not enough CPU is free, `+
		`3 node(s) cannot be checked for NUMA fit: it has no CustomNodeResource; such a node becomes a last resort after 2m0s.`, fitError.Error())
}

func TestSignaturesTellApartPodsWithEqualTotals(t *testing.T) {
	r := newRig(Args{}, time.Now)
	sign := func(pod *corev1.Pod) string {
		fragments, status := r.SignPod(t.Context(), pod)
		fixture.Must(t, status.AsError())
		text, err := json.Marshal(fragments)
		fixture.Must(t, err)
		return string(text)
	}
	app := synthetic.App
	one, three := "cpu=1 memory=1Mi", "cpu=3 memory=1Mi"
	asInit := newPod(app("side", one), app("b", three))
	asInit.Spec.InitContainers[0].RestartPolicy = nil
	burstable := newPod(app("a", one), app("b", three))
	burstable.Status.QOSClass = corev1.PodQOSBurstable
	pods := []*corev1.Pod{
		newPod(app("a", one), app("b", three)), newPod(app("a", three), app("b", one)), newPod(app("a", "cpu=4 memory=2Mi")),
		newPod(app("side", one), app("b", three)), asInit, burstable,
	}
	signatures := map[string]bool{}
	for _, pod := range pods {
		signatures[sign(pod)] = true
	}
	fixture.Expect(t, "the number of signatures", len(pods), len(signatures))

	replica := pods[0].DeepCopy()
	replica.Name, replica.Spec.Containers[0].Image = "replica", "example.test/other"
	fixture.Expect(t, "a replica's signature", sign(pods[0]), sign(replica))
}

func TestAPodThatCannotBeHonouredWaitsAndSaysSo(t *testing.T) {
	withClaim, inGroup := podAsking("cpu=1"), podAsking("cpu=1")
	withClaim.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
	inGroup.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
	for pod, words := range map[*corev1.Pod]string{withClaim: "resource claims", inGroup: "in a group"} {
		r := newRig(Args{}, time.Now)
		_, status := r.PreFilter(t.Context(), framework.NewCycleState(), pod, nil)
		fixture.Expect(t, "the code where it can be honoured", fwk.Skip, status.Code())
		r.support = support{}
		_, status = r.PreFilter(t.Context(), framework.NewCycleState(), pod, nil)
		if status.Code() != fwk.UnschedulableAndUnresolvable || !strings.Contains(status.Message(), words) {
			t.Errorf("got %v: %s", status.Code(), status.Message())
		}
	}
}

func TestUnreserveWithoutReserveClosesNoNode(t *testing.T) {
	r, pod := newRig(Args{}, time.Now), podAsking("cpu=1 memory=1Mi")
	node := r.addHost(t, twoByFour("node"))
	r.setPod(pod)
	state := r.begin(t, pod)
	r.Unreserve(t.Context(), state, pod, "node")
	fixture.Expect(t, "Filter's code", fwk.Success, r.Filter(t.Context(), state, pod, node).Code())
}

func TestANewNodeIsOfferedOnlyToPodsThatMayUseIt(t *testing.T) {
	node, pod := twoByFour("node").Label("pool", "a").Node, podAsking("cpu=1")
	fixture.Expect(t, "a plain pod", true, mayUse(klog.Background(), pod, node))
	pod.Spec.NodeSelector = map[string]string{"pool": "b"}
	fixture.Expect(t, "a pod of another pool", false, mayUse(klog.Background(), pod, node))
	node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	fixture.Expect(t, "a node that is not ready", false, mayUse(klog.Background(), podAsking("cpu=1"), node))
}

// The server stands for Kubernetes 1.35 with GenericWorkload, whose pods name their group in spec.workloadRef.
func TestAMemberOfAnAlphaWorkloadIsNotBoundAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		if strings.HasSuffix(r.URL.Path, "/pods/member") {
			fmt.Fprint(w, `{"spec":{"workloadRef":{"name":"training","podGroup":"workers"}}}`)
		} else {
			fmt.Fprint(w, `{}`)
		}
	}))
	defer server.Close()
	found, err := findSupport(t.Context(), idleHandle{host: server.URL})
	fixture.Must(t, err)
	for name, want := range map[string]fwk.Code{"member": fwk.UnschedulableAndUnresolvable, "single": fwk.Success} {
		pod := podAsking("cpu=1")
		pod.Name = name
		fixture.Expect(t, name, want, found.check(t.Context(), pod).Code())
	}
}

// idleHandle has informers that are never started.
type idleHandle struct {
	fwk.Handle
	factory informers.SharedInformerFactory
	profile string
	host    string
}

func (h idleHandle) KubeConfig() *rest.Config { return &rest.Config{Host: h.host} }

func (h idleHandle) ClientSet() kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(h.KubeConfig())
}

func (h idleHandle) SharedInformerFactory() informers.SharedInformerFactory { return h.factory }

func (idleHandle) SharedDRAManager() fwk.SharedDRAManager { return nil }

func (h idleHandle) ProfileName() string { return h.profile }

// serveObjects plays an API server that cannot stream a list, and whose objects never change.
func serveObjects(tb testing.TB, objects []runtime.Object) string {
	list := map[string]any{
		"apiVersion": cnr.APIVersion, "kind": cnr.Kind + "List", "metadata": map[string]any{"resourceVersion": "1"},
		"items": objects,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		switch query := r.URL.Query(); {
		case !strings.Contains(r.URL.Path, cnr.Plural):
			w.WriteHeader(http.StatusNotFound)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case query.Has("watch"):
			<-r.Context().Done()
		default:
			_ = json.NewEncoder(w).Encode(list) // the client reports a broken answer
		}
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func newWatching(tb testing.TB, args runtime.Object, objects ...runtime.Object) (*Plugin, error) {
	factory := informers.NewSharedInformerFactory(nil, 0)
	handle := idleHandle{factory: factory, profile: tb.Name(), host: serveObjects(tb, objects)}
	plugin, err := New(tb.Context(), args, handle)
	if err != nil {
		return nil, err
	}
	return plugin.(*Plugin), nil
}

func TestEveryObjectIsReadBeforeThePluginIsReady(t *testing.T) {
	sound, damaged := twoByFour("sound"), twoByFour("damaged")
	broken := objectOf(t, damaged.Topology)
	fixture.Must(t, unstructured.SetNestedField(broken.Object, "not a list", "status", "topologyZone"))
	plugin, err := newWatching(t, nil, broken, objectOf(t, sound.Topology))
	fixture.Must(t, err)
	plugin.podsSynced = func() bool { return true }
	pod := podAsking("cpu=4 memory=64Mi")
	state := (&rig{Plugin: plugin}).begin(t, pod)
	fixture.Expect(t, "the sound node", "", plugin.Filter(t.Context(), state, pod, nodeInfoOf(sound.Node, nil)).Message())
	fixture.Expect(t, "the damaged node",
		"node(s) cannot be checked for NUMA fit: its CustomNodeResource cannot be used: it is damaged; "+
			"such a node becomes a last resort after 2m0s",
		plugin.Filter(t.Context(), state, pod, nodeInfoOf(damaged.Node, nil)).Message())
}

func TestArgs(t *testing.T) {
	for text, words := range map[string]string{
		`{"allowUntrustedNode": true}`:    `pluginConfig: unknown field "allowUntrustedNode"; it takes allowUntrustedNodes`,
		`{"allowUntrustedNodes": "true"}`: "allowUntrustedNodes cannot be this string; it takes",
		`{"untrustedNodeTimeout": 120}`:   "untrustedNodeTimeout cannot be this number; it takes",
		`{"untrustedNodeTimeout": "120"}`: "as durations such as 90s",
		`{"untrustedNodeTimeout": "-1s"}`: "is -1s: write a duration that is not negative",
	} {
		if _, err := newWatching(t, &runtime.Unknown{Raw: []byte(text)}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v, want %q", text, err, words)
		}
	}
	for text, want := range map[string]cache.Settings{
		`{}`: {UntrustedNodeTimeout: 2 * time.Minute},
		`{"allowUntrustedNodes": true, "untrustedNodeTimeout": "0s"}`: {AllowUntrustedNodes: true},
	} {
		var args Args
		fixture.Must(t, decodeArgs(Name, fitUsage, &runtime.Unknown{Raw: []byte(text)}, &args))
		got, err := args.settings()
		fixture.Must(t, err)
		fixture.Expect(t, text, want, got)
	}
}
