package plugin

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// lacks checks that none of the texts is printed, whatever the wrapping.
func (r result) lacks(tb testing.TB, texts ...string) {
	tb.Helper()
	printed := strings.Join(strings.Fields(r.out+r.errOut), " ")
	for _, text := range texts {
		if strings.Contains(printed, text) {
			tb.Errorf("want no %q in:\n%s%s", text, r.out, r.errOut)
		}
	}
}

func firstExplanation(t *testing.T, r result) why.Explanation {
	t.Helper()
	var answer why.Answer
	fixture.Must(t, json.Unmarshal([]byte(r.out), &answer))
	return answer.Explanations[0]
}

func onHost(t *testing.T, h *synthetic.Host, line string, objects ...any) result {
	return numa(t, line+" --from", clusterFile(t, []*synthetic.Host{h}, objects...))
}

// pending returns a pod that waits for numascout's scheduler.
func pending(name string, containers ...corev1.Container) *corev1.Pod {
	pod := synthetic.Pod(containers...)
	pod.Name, pod.Spec.SchedulerName = name, ours
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSGuaranteed}
	return pod
}

func TestWhyShowsWhatTheNodeHasFree(t *testing.T) {
	shortage := firstExplanation(t, inCase(t, "why-counts-own-pod", "why big -o json --from @cluster.json")).Shortage
	fixture.Expect(t, "what is short", []kubelet.Resource{kubelet.Memory}, shortage.Short)
	fixture.Expect(t, "what is free", []admission.Supply{
		{NUMA: 0, Amounts: kubelet.Amounts{kubelet.CPU: 7, kubelet.Memory: 15232 * mi, "nvidia.com/gpu": 2}, Group: []int{0}},
		{NUMA: 1, Amounts: kubelet.Amounts{kubelet.CPU: 8, kubelet.Memory: 16384 * mi, "nvidia.com/gpu": 2}},
	}, shortage.Free)
	inCase(t, "why-counts-own-pod", "why big --from @cluster.json").expect(t, 0, "0 7 14.9Gi 2 default/small has memory on this NUMA node")
}

func TestWhyShowsApartWhatEarlierContainersTake(t *testing.T) {
	h := synthetic.Lab("n0").Hold("a", "8-11", mi, "2").Hold("b", "12-15", mi, "3")
	pod := pending("two", synthetic.App("first", "cpu=3 memory=64Mi"), synthetic.App("second", "cpu=3 memory=64Mi"))
	r := onHost(t, h, "why two", pod)
	r.expect(t, 0, `Container "second" needs 3 CPUs`, "The pod's earlier containers leave too little CPU.", "1 4 1Gi",
		"Of that, the pod's own earlier containers take 3 CPUs and 64Mi on NUMA 1.")
	r.lacks(t, "never")

	// What an init container leaves is there for the next container, but its memory closes the NUMA node to a wider one.
	h = synthetic.Lab("n0").Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
	pod = pending("wide", synthetic.App("init", "cpu=1 memory=64Mi"), synthetic.App("app", "cpu=1 memory=3500Mi"))
	r = onHost(t, h, "why wide", pod)
	r.expect(t, 0, "0 2 1Gi", "The pod's own earlier containers pin their memory to NUMA 0, which this container then cannot use.")
	r.lacks(t, "containers take")
}

func TestWhySaysWhenAPodCanNeverFit(t *testing.T) {
	r := inCase(t, "whole-node-pod", "why runner --from @cluster.json")
	r.expect(t, 0, "It can never fit n1", "It would fit under the restricted policy, or with 8 CPUs and 2 nvidia.com/gpu.",
		`"topologyManagerPolicy: restricted"`, "kubectl numa try-config FILE")
	r.lacks(t, "schedulerName")
	r = inCase(t, "whole-node-pod", "fit --cpu 14 --memory 1Gi --device nvidia.com/gpu=4 --from @cluster.json")
	r.expect(t, 1, "It can never fit n1", "under the restricted policy")
	r.lacks(t, "schedulerName")

	// A full node with larger NUMA nodes is the nearer miss, and our scheduler would wait for it.
	small := synthetic.Lab("small")
	small.Refuse("refused", admission.TopologyAffinityError, "cpu=6 memory=64Mi")
	hardware := synthetic.Hardware{Sockets: 1, NUMAPerSocket: 1, CoresPerNUMA: 4, Threads: 2, MemoryPerNUMA: synthetic.Gi}
	large := synthetic.New("large", hardware)
	large.Hold("resident", "0-3", mi, "0")
	from := clusterFile(t, []*synthetic.Host{small, large}, pending("waiting", synthetic.App("app", "cpu=6 memory=64Mi")))
	numa(t, "why refused --from", from).expect(t, 0, "It can never fit small, even", "schedulerName")
	r = numa(t, "why waiting --from", from)
	r.expect(t, 0, "The nearest miss is large", "once default/resident is gone")
	r.lacks(t, "never")
}

func TestADeviceThatMayRecoverMakesNoPodHopeless(t *testing.T) {
	h := synthetic.Lab("n0").Devices("x.io/gpu", "1")
	pod := pending("two", synthetic.App("app", "cpu=1 memory=64Mi x.io/gpu=2"))
	onHost(t, h, "why two", pod).expect(t, 0, "It can never fit n0")
	h.Node.Status.Capacity["x.io/gpu"] = kubelet.Resource("x.io/gpu").Quantity(2)
	onHost(t, h, "why two", pod).lacks(t, "never")
}

func TestWhyOffersWhatKeepsTheDevices(t *testing.T) {
	lab := func(policy kubelet.TopologyPolicy, scope kubelet.TopologyScope) *synthetic.Host {
		return synthetic.Lab("n0").Policy(policy, scope).Devices("x.io/gpu", "1", "1", "2", "2")
	}
	app := synthetic.App("app", "cpu=2 memory=64Mi x.io/gpu=4")
	restricted := lab(kubelet.PolicyRestricted, kubelet.ScopeContainer)
	r := onHost(t, restricted, "why train", pending("train", app))
	r.expect(t, 0, "CPU calls for 1, memory for 1 and x.io/gpu for 2", "It can never fit n0",
		"It would fit with a larger request, of 5 CPUs and 1025Mi, or with 2 x.io/gpu.")
	r.lacks(t, "policy,", "In the way")
	onHost(t, restricted, "fit --cpu 5 --memory 1025Mi --device x.io/gpu=4").expect(t, 0, "Fits")

	half := "cpu=2 memory=64Mi x.io/gpu=2"
	halves := pending("train", synthetic.App("a", half), synthetic.App("b", half))
	onHost(t, lab(kubelet.PolicySingleNUMANode, kubelet.ScopePod), "why train", halves).
		expect(t, 0, "It would fit under container scope", `"topologyManagerScope: container"`)
	onHost(t, lab(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer), "why train", pending("train", app)).
		expect(t, 0, "It would fit under the best-effort policy, or with 2 x.io/gpu.")
}

func TestThePodBehindAMemoryGroupIsNamed(t *testing.T) {
	const fit = "fit --cpu 4 --memory 4Gi --device nvidia.com/gpu=1 --from @cluster.json"
	inCase(t, "memory-group-anchor", fit).expect(t, 0, "Not aligned", "On n1, default/leftover (128Mi) keeps NUMA 0-1 in one memory group.")
	inCase(t, "memory-group-anchor", fit+" -o json").expect(t, 0, `"memoryGroups"`, `"name": "leftover"`)
	inCase(t, "why-counts-own-pod", "fit --cpu 12 --memory 24Gi --from @cluster.json").
		expect(t, 1, "On n1, default/small (128Mi) keeps NUMA 0 out of any wider memory group.")

	h := synthetic.Lab("n0").Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
	h.Hold("wide", "2", 1200*mi, "0-1").Hold("spread", "4", 64*mi, "0-1")
	onHost(t, h, "why spread").expect(t, 0, "Not aligned", "default/wide (1.2Gi) keeps NUMA 0-1 in one memory group")

	// The devices lie apart, so the pod would be no better off without the group.
	h = synthetic.Lab("n0").Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer).Devices("x.io/gpu", "0").Devices("x.io/nic", "1")
	h.Hold("wide", "", 1200*mi, "0-1").Hold("other", "", 1200*mi, "2-3")
	r := onHost(t, h, "fit --cpu 1 --memory 64Mi --device x.io/gpu=1 --device x.io/nic=1")
	r.expect(t, 0, "Not aligned")
	r.lacks(t, "memory group")
}

func TestWhyFindsTheRunningPodThatHasAProblem(t *testing.T) {
	h := exampleHost(1).Hold("db-0", "4-5", 64*mi, "1")
	h.Hold("db-1", "8-9", 64*mi, "3")
	for _, pod := range h.Pods[1:] {
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "x.io/v1", Kind: "CloneSet", Name: "db", UID: "db", Controller: new(true)},
		}
	}
	const cause = `container "app" has CPUs on NUMA 2`
	want := []string{"Not aligned (db-1): " + cause, "kubectl numa describe -n default pod/db-1"}
	onHost(t, h, "why cloneset/db").expect(t, 0, want...)
	onHost(t, h, "why db-1").expect(t, 0, "Not aligned: "+cause)
	onHost(t, h, "why db-0").lacks(t, "Not aligned", "describe")

	h.Topology.Findings = []kubelet.Finding{{Kind: kubelet.Throttled, Severity: kubelet.SeverityWarning, Pod: refOf(h.Pods[1])}}
	onHost(t, h, "why db-0").expect(t, 0, "But db-0 has a problem: kubectl numa describe -n default pod/db-0")
	h.Topology.Findings = nil

	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	fixture.Must(t, s.store(t.Context(), h))
	s.numa(t, "why cloneset/db").expect(t, 0, want...)
}

func TestWhyNamesAResizeThatIsStuck(t *testing.T) {
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	inCase(t, "resize-infeasible", "snapshot --from @cluster.json -o "+snapshot).expect(t, 0)
	for _, line := range []string{"why web --from @cluster.json", "why --from @cluster.json", "why web --from " + snapshot} {
		r := inCase(t, "resize-infeasible", line)
		r.expect(t, 0, "has refused to resize web", "refused under the static CPU policy",
			"still has a cpu request of 500m, and its spec asks for 800m", "delete the pod and create it again", "would fit on n1")
		r.lacks(t, "was not refused", "(800m)")
	}

	h := synthetic.Lab("n0").Hold("db-0", "4-7", 64*mi, "1")
	pod := own(h, "StatefulSet", "db")
	held := pod.Spec.Containers[0].Resources
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &held, AllocatedResources: held.Requests}}
	pod.Spec.Containers[0] = synthetic.App("app", "cpu=5 memory=64Mi")
	onHost(t, h, "why db-0").expect(t, 0, "was not refused")
	pod.Status.Resize = corev1.PodResizeStatusInfeasible
	onHost(t, h, "why sts/db").expect(t, 0, "has refused to resize db-0", "put it in statefulset/db", "would fit on no node")
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonDeferred},
	}
	onHost(t, h, "why sts/db").expect(t, 0, "waits for room to resize db-0", "will try again")
}

// ofNextRevision makes the pod one of the Deployment web's, from another template than that of runWeb.
func ofNextRevision(pod *corev1.Pod) *corev1.Pod {
	pod.Labels = map[string]string{"app": "web", "pod-template-hash": "2"}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-2", Controller: new(true)}}
	return pod
}

func TestWhyGivesTheRemedyOfFitForAStalledRollout(t *testing.T) {
	const remedy = "a new pod has no room beside the old ones. Set maxUnavailable: 1 and maxSurge: 0 to let it through."
	waiting := ofNextRevision(pending("web-2-a", synthetic.App("app", "cpu=3 memory=64Mi")))
	stalled := clusterFile(t, []*synthetic.Host{runWeb(synthetic.Lab("n0"), "ReplicaSet")}, waiting)
	refusing := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	refused := ofNextRevision(refusing.Refuse("web-2-a", admission.TopologyAffinityError, "cpu=3 memory=64Mi"))
	for _, from := range []string{stalled, clusterFile(t, []*synthetic.Host{refusing})} {
		manifest := workloadFile(t, "Deployment", "replicas: 3", "", 3)
		numa(t, "fit -f", manifest, "--from", from).expect(t, 1, remedy)
		r := numa(t, "why deploy/web --from", from, "--from", manifest)
		r.expect(t, 0, "The rollout of deployment/web has stalled: "+remedy)
		r.lacks(t, "scale it")
		r = numa(t, "why deploy/web --from", from)
		r.expect(t, 0, "with 3 old pods left", "it is not in the input")
		r.lacks(t, "scale it")
	}
	// The update also adds a replica, which has no room under any strategy.
	four := workloadFile(t, "Deployment", "replicas: 4", "", 3)
	for _, line := range []string{"fit -f", "why deploy/web --from"} {
		if r := numa(t, line, four, "--from", stalled); !strings.Contains(r.out, "scale it to 3 with") {
			t.Errorf("%s does not advise 3 replicas and another strategy:\n%s", line, r.out)
		}
	}
	// A pod that was refused before the present ones started is of a rollout that is over.
	refused.CreationTimestamp = metav1.NewTime(exampleTime)
	refusing.Pods[0].Status.StartTime = new(metav1.NewTime(exampleTime.Add(time.Hour)))
	onHost(t, refusing, "why deploy/web").lacks(t, "rollout", "scale it")
}

func TestWhyReadsTheStrategyOfAStalledRolloutFromTheCluster(t *testing.T) {
	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	ofNextRevision(h.Refuse("web-2-a", admission.TopologyAffinityError, "cpu=3 memory=64Mi"))
	for _, pod := range h.Pods {
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].UID = "apps/v1", "web"
	}
	fixture.Must(t, s.store(t.Context(), h))
	s.grant(t, "viewer", "")
	s.numa(t, "why deploy/web --as viewer").expect(t, 0, "Its strategy is not known", `found no deployment "web"`)
	var web appsv1.Deployment
	fixture.Must(t, yaml.UnmarshalStrict([]byte(manyDefaults), &web))
	_, err := s.client.AppsV1().Deployments("default").Create(t.Context(), &web, metav1.CreateOptions{})
	fixture.Must(t, err)
	s.numa(t, "why deploy/web --as viewer").expect(t, 0, "has stalled", "Set maxUnavailable: 1 and maxSurge: 0")
}

func TestWhyNamesTheTerminatingPodThatIsAwaited(t *testing.T) {
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	h.Pods[1].DeletionTimestamp = new(metav1.Now())
	r := onHost(t, h, "why next", pending("next", synthetic.App("app", "cpu=3 memory=64Mi")))
	r.expect(t, 0, "It will fit on n0 once what is terminating there has gone: default/web-n0-1.")
	r.lacks(t, "order", "can move", "autoscaler")
	onHost(t, h, "why next", pending("next", synthetic.App("app", "cpu=5 memory=64Mi"))).lacks(t, "terminating")

	r = onHost(t, h, "fit --cpu 3 --memory 64Mi")
	r.expect(t, 1, "it has room only once pods there have started or ended")
	r.lacks(t, "order")
}

func TestWhyBlamesNoPodWhereTheDeviceIsNot(t *testing.T) {
	for _, policy := range []kubelet.TopologyPolicy{kubelet.PolicySingleNUMANode, kubelet.PolicyRestricted} {
		h := runWeb(synthetic.Lab("n0").Policy(policy, kubelet.ScopeContainer).Devices("x.io/nic", "2"), "ReplicaSet")
		pod := pending("cnf", synthetic.App("app", "cpu=3 memory=64Mi x.io/nic=1"))
		fixture.Expect(t, "the obstacles", "[{2 default/web-n0-1 map[cpu:3] 0 []}]",
			fmt.Sprint(firstExplanation(t, onHost(t, h, "why cnf -o json", pod)).Obstacles))
		onHost(t, h, "why cnf", pod).expect(t, 0, "1 1 960Mi 0 (has no x.io/nic)")
	}
}
