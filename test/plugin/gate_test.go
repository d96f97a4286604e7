package plugin

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// workloadFile writes a workload named web, whose pods ask for that many CPUs.
func workloadFile(t *testing.T, kind, spec, podSpec string, cpus int) string {
	const manifest = `apiVersion: apps/v1
kind: %s
metadata: {name: web}
spec:
  %s
  template:
    metadata: {labels: {app: web}}
    spec:
      %s
      containers: [{name: app, resources: {limits: {cpu: %d, memory: 64Mi}}}]
`
	path := filepath.Join(t.TempDir(), "web.yaml")
	fixture.Write(t, path, fmt.Appendf(nil, manifest, kind, spec, podSpec, cpus))
	return path
}

// own makes the host's latest pod one of a workload's.
func own(h *synthetic.Host, kind, name string) *corev1.Pod {
	pod := h.Pods[len(h.Pods)-1]
	pod.Labels = map[string]string{"app": name, "pod-template-hash": "1"}
	if kind == "ReplicaSet" {
		name += "-1"
	}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	return pod
}

// runWeb fills the host's three large NUMA nodes with replicas of 3 CPUs.
func runWeb(h *synthetic.Host, kind string) *synthetic.Host {
	for i, cpus := range []string{"4-6", "8-10", "12-14"} {
		own(h.Hold(fmt.Sprint("web-", h.Node.Name, "-", i), cpus, 64*mi, fmt.Sprint(i+1)), kind, "web")
	}
	return h
}

func budget(app string, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func TestJointCases(t *testing.T) {
	inCase(t, "gang", "fit -n shop -f @gang.yaml").expect(t, 1, "Does not fit: there are 20 pods, and the nodes have places for at most 12")
	inCase(t, "gang", "place -n shop -f @gang.yaml").expect(t, 1, "Impossible")
	inCase(t, "gang", "place -n shop -f @gang.yaml --add rt=3").expect(t, 0, "The plan holds 20 replicas of 2 workloads")
	inCase(t, "gang", "place -n shop -f @gang.yaml --replicas 2").expect(t, 2, "choose one with --workload")
	inCase(t, "surge", "fit -n shop -f @web.yaml").
		expect(t, 0, "would stall: a new pod has no room beside the old ones", "maxUnavailable: 1", "Fits")
	for _, command := range []string{"fit", "place"} {
		inCase(t, "anti-affinity", command+" -n shop -f @upf.yaml").expect(t, 1, "room for 5 of 9")
	}
	inCase(t, "", "place -n shop --cpu 3 --memory 64Mi --replicas 11 --without zone=a").expect(t, 1)
	numa(t, "place -n shop --cpu 3 --memory 64Mi --replicas 11 --without zone=a --from FLEET").expect(t, 1, "the lost nodes")
	numa(
		t,
		"place -n shop --cpu 3 --memory 64Mi --replicas 5 --without zone=a --from FLEET",
	).expect(t, 0, "room for 5 pods of the lost nodes")
	numa(t, "zones -f WEB --replicas 11 --without zone=a --from FLEET").expect(t, 0, "There is room for only")
}

func TestUpdatesAndRollouts(t *testing.T) {
	const surgeOnly = "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	full := clusterFile(t, []*synthetic.Host{runWeb(synthetic.Lab("n0"), "ReplicaSet")})
	fit := func(from, kind, spec string, cpus int) result {
		return numa(t, "fit --from", from, "-f", workloadFile(t, kind, spec, "", cpus))
	}
	fit(full, "Deployment", "replicas: 3", 3).expect(t, 1, "replaces 3 pods", "would stall with 0 of 3", "Set maxUnavailable: 1")
	fit(full, "Deployment", "replicas: 3\n  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", 3).expect(t, 0, "Fits")
	fit(full, "Deployment", "replicas: 3\n  strategy: {type: Recreate}", 4).expect(t, 0, "Fits")
	fit(full, "Deployment", "replicas: 3\n  "+surgeOnly, 2).expect(t, 0, "Fits")
	fit(full, "Deployment", "replicas: 2\n  "+surgeOnly, 3).expect(t, 0, "Fits")
	fit(
		full,
		"Deployment",
		"replicas: 4",
		3,
	).expect(t, 1, "room for 3 of 4 pods", "scale it to 3 with maxUnavailable: 1", "or ask for 2 CPUs")
	numa(t, "fit -n other --from", full, "-f", workloadFile(t, "Deployment", "", "", 3)).expect(t, 1, "fits on no node")

	sets := clusterFile(t, []*synthetic.Host{runWeb(synthetic.Lab("n0"), "StatefulSet")})
	fit(sets, "StatefulSet", "replicas: 3", 4).expect(t, 0, "replaces 3 pods", "Fits")
}

func TestADaemonSetMustFitOnEachNodeThatItSelects(t *testing.T) {
	fit := func(podSpec string) result {
		return numa(t, "fit -n shop --from FLEET -f", workloadFile(t, "DaemonSet", "", podSpec, 3))
	}
	fit("").expect(t, 1, "has room on 5 of the 6 nodes that it selects")
	fit("nodeSelector: {topology.kubernetes.io/zone: b}").expect(t, 0, "all 2 pods")

	h := runWeb(synthetic.Lab("n0"), "StatefulSet")
	own(h.Hold("daemon", "2-3", mi, "0"), "DaemonSet", "web")
	from := clusterFile(t, []*synthetic.Host{h})
	const surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	numa(t, "fit --from", from, "-f", workloadFile(t, "DaemonSet", "", "", 2)).expect(t, 0, "Fits")
	numa(t, "fit --from", from, "-f", workloadFile(t, "DaemonSet", surge, "", 2)).expect(t, 1, "would stall")
}

func TestRulesAndGates(t *testing.T) {
	fit := func(replicas int, podSpec string, more ...string) result {
		return numa(
			t,
			"fit -n shop --from FLEET -f "+workloadFile(t, "Deployment", fmt.Sprint("replicas: ", replicas), podSpec, 3),
			more...)
	}
	const spread = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: %s, labelSelector: {matchLabels: {app: web}}}]"
	fit(5, fmt.Sprintf(spread, "DoNotSchedule")).expect(t, 0, "Fits")
	fit(6, fmt.Sprintf(spread, "DoNotSchedule")).expect(t, 1, "topology spread leaves room for 5 of 6")
	fit(6, fmt.Sprintf(spread, "ScheduleAnyway")).expect(t, 0, "Fits")
	fit(1, "schedulingGates: [{name: quota}]").expect(t, 1, "Not known to fit", `scheduling gate "quota"`)

	// A running pod's own anti-affinity counts, even from a node that -l leaves out.
	guard := synthetic.Lab("node-3").Run("guard", synthetic.App("app", ""))
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: budget("web", 0).Spec.Selector}
	guard.Namespace = "shop"
	guard.Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
	}
	fit(1, "", "-l", "kubernetes.io/hostname=node-4", "--from", jsonFile(t, guard)).expect(t, 1, "Reject InterPodAffinity")

	fit(5, fmt.Sprintf(spread, "DoNotSchedule"), "--from", "testdata/fleet-v1.json").expect(t, 1, "Not known to fit", "were not read")

	const byLabel = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}, namespaceSelector: {matchLabels: {team: a}}}]}}"
	fit(1, byLabel).expect(t, 1, "selects namespaces by their labels")
}

func TestAMissingNodeHasNoEndlessRoom(t *testing.T) {
	from := jsonFile(t, codec.ToCNR(synthetic.Lab("n").Topology))
	fit := func(replicas int, more ...string) result {
		return numa(t, "fit --from "+from+" -f "+workloadFile(t, "Deployment", fmt.Sprint("replicas: ", replicas), "", 0), more...)
	}
	fit(2).expect(t, 1, "Not known to fit", "--accept numa-only")
	fit(2, "--accept", "numa-only").expect(t, 0, "Fits (NUMA-only)")
	fit(1000).expect(t, 1, "Does not fit")
}

func TestCanDrain(t *testing.T) {
	hosts := synthetic.Labs("a", "b")
	runWeb(hosts[0], "ReplicaSet")
	own(hosts[0].Hold("daemon", "2-3", mi, "0"), "DaemonSet", "daemon")
	drain := func(objects ...any) result {
		return numa(t, "can-drain zone=a --from", clusterFile(t, hosts, objects...))
	}
	drain(budget("web", 1)).expect(t, 0, "n0 can be drained: there is room for all 3 pods", "default/web-n0-0 n0 n1 NUMA 1")
	drain(budget("web", 0)).expect(t, 1, "budget default/web blocks", "it allows no disruption")

	// Both nodes' totals have room, and a NUMA node of n1 does not.
	hosts[1].Hold("small", "4-5", mi, "1")
	drain().expect(t, 1, "room for 2 of 3 pods of deployment/web", "default/web-n0-2 n0 no room found")
	numa(t, "can-drain n0 n1 --from", clusterFile(t, hosts)).expect(t, 1, "cannot be drained")
	numa(t, "can-drain n1 --from", clusterFile(t, hosts)).expect(t, 1, "without a controller")
	numa(t, "can-drain node-3 --from testdata/fleet-v1.json").expect(t, 1, "not known", "version 1")
	numa(t, "can-drain node-9 --from FLEET").expect(t, 2, `there is no node "node-9"`)
}

func TestAdviceCases(t *testing.T) {
	storm := inCase(t, "storm", "why deploy/storm --from @cluster.json")
	storm.expect(t, 0, "There is room for 3 replicas of deployment/storm: scale it to 3, or ask for 2 CPUs")
	if strings.Contains(storm.out, "is gone") || strings.Contains(storm.out, "1 CPU") {
		t.Errorf("it offers a replica, or the gap that the doomed pod leaves:\n%s", storm.out)
	}
	inCase(t, "storm", "fit -f @storm.yaml --from @cluster.json").expect(t, 1, "scale it to 3", "or ask for 2 CPUs")
	inCase(t, "kubelet-message", "why job --from @cluster.json").expect(t, 0, "The kubelet says: Allocate failed due to no healthy devices")
	for _, line := range []string{"why db", "describe pod/db"} {
		inCase(t, "why-not-pinned", line+" --from @cluster.json").expect(t, 0, `container "setup" has no cpu limit`)
	}
	inCase(t, "top-devices", "top --from @cluster.json").expect(t, 0, "nvidia.com/gpu 2/4 1")
	inCase(t, "hugepages-overbooked", "fit -f @pod.yaml --from @cluster.json").expect(t, 0, "fewer free pages of NUMA 0 hugepages-2Mi")
	var top struct{ Nodes []top.Summary }
	fixture.Must(t, json.Unmarshal([]byte(inCase(t, "hugepages-overbooked", "top --numa -o json --from @cluster.json").out), &top))
	if numa := top.Nodes[0].NUMA; numa[0].Findings != 1 || numa[1].Findings != 0 {
		t.Errorf("the finding is about NUMA node 0 alone: %+v", numa)
	}
	numa(
		t,
		"top --numa -f WEB -l kubernetes.io/hostname=node-3 --from FLEET",
	).expect(t, 0, "REPLICAS", "0/2 ░░░░░ 0% 0 2c", "0/4 ░░░░░ 0% 1 1c")
}

func TestWhyChoosesAPodThatCanBeMoved(t *testing.T) {
	hosts := synthetic.Labs("a")
	h := hosts[0].Hold("full", "4-7", mi, "1").Hold("scratch", "12-14", mi, "3").Hold("primary-db", "8-9", mi, "2")
	database := own(h, "StatefulSet", "primary-db")
	h.Refuse("want4", admission.TopologyAffinityError, "cpu=4 memory=64Mi")
	why := func(objects ...any) result { return numa(t, "why want4 --from", clusterFile(t, hosts, objects...)) }
	why().expect(t, 0, "once default/primary-db is gone", "default/primary-db fits on this node again")
	why(budget("primary-db", 0)).expect(t, 0, "once default/scratch is gone", "no other place was found")

	hosts = append(hosts, synthetic.Lab("n1").Hold("a", "4", mi, "1").Hold("b", "8", mi, "2").Hold("c", "12", mi, "3"))
	database.Spec.Priority = new(int32(1_000_000))
	why().expect(t, 0, "once default/scratch is gone", "default/scratch can move to n1")
	numa(
		t,
		"fit -l kubernetes.io/hostname=n0 --from",
		clusterFile(t, hosts),
		"-f",
		fixture.Path("test", "testdata", "cases", "worst-victim", "want4.yaml"),
	).
		expect(t, 1, "The nearest miss is n0. It would fit with 2 CPUs")
}

func TestDescribeShowsTheFindingsThatHurtAPod(t *testing.T) {
	h := synthetic.Lab("n0").Hold("victim", "4", mi, "1").Hold("intruder", "8", mi, "2")
	h.Topology.Findings = []kubelet.Finding{{
		Kind: kubelet.Intrusion, Severity: kubelet.SeverityError, Pod: kubelet.PodFromAPI(h.Pods[1]).Ref,
		Hurts: []kubelet.PodName{{Namespace: "default", Name: "victim"}},
	}}
	numa(t, "describe pod/victim --from", clusterFile(t, []*synthetic.Host{h})).expect(t, 0, "Intrusion default/intruder")
}

// pendingDaemon adds a DaemonSet's pod that waits for the host.
func pendingDaemon(h *synthetic.Host, amounts string) {
	h.Run("daemon-"+h.Node.Name, synthetic.App("app", amounts))
	pod := own(h, "DaemonSet", "daemon")
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSGuaranteed}
	field := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{h.Node.Name}}
	pod.Spec.Affinity = &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{field}}},
		}},
	}
}

func TestWhyTellsOfADaemonSetOnce(t *testing.T) {
	hosts := synthetic.Labs(slices.Repeat([]string{"a"}, 40)...)
	for _, h := range hosts {
		pendingDaemon(h, "cpu=5 memory=64Mi")
	}
	r := numa(t, "why ds/daemon --from", clusterFile(t, hosts))
	r.expect(t, 0, "and 39 more are pending", "It would fit with 4 CPUs")
	if lines := strings.Count(r.out, "\n"); lines > 24 {
		t.Errorf("it takes %d lines:\n%s", lines, r.out)
	}
}

func TestLargeListsAreReadItemByItem(t *testing.T) {
	var items []any
	for _, h := range synthetic.Labs(slices.Repeat([]string{"a"}, 30)...) {
		items = append(items, codec.ToCNR(h.Topology), h.Node)
	}
	want := numa(t, "top --from", jsonFile(t, items...))
	asJSON, err := json.Marshal(map[string]any{"apiVersion": "v1", "items": items, "kind": "List"})
	fixture.Must(t, err)
	asYAML, err := yaml.JSONToYAML(asJSON)
	fixture.Must(t, err)
	// The alias makes one item depend on another.
	aliased := strings.Replace(strings.Replace(string(asYAML), "  kind: Node", "  kind: &k Node", 1), "  kind: Node", "  kind: *k", 1)
	for _, text := range []string{string(asJSON), string(asYAML), aliased} {
		if got := numaWithInput(t, text, "top", "--from", "-"); got != want || len(asYAML) < 64<<10 {
			t.Errorf("%.20q of %d bytes gives %+v", text, len(text), got)
		}
	}
	numaWithInput(t, string(asJSON[:len(asJSON)/2]), "top", "--from", "-").expect(t, 2, "truncated")
	const kindLast = `{"apiVersion": "v1", "items": [{"metadata": {"name": "bare"}}], "kind": "NodeList"}`
	numaWithInput(t, kindLast, "top", "--from", "-").expect(t, 0, "bare")
}
