package plugin

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

// The tests here are of sentences that once sent their reader the wrong way.

func TestHugepagesAreNotCalledMemory(t *testing.T) {
	h := synthetic.Lab("n0").AddMemory(1, "hugepages-2Mi", 32*mi).AddMemory(2, "hugepages-2Mi", 32*mi)
	fit := func(pages string) result {
		return onHost(t, h, "fit --cpu 1 --memory 64Mi --device hugepages-2Mi="+pages)
	}
	fit("128Mi").expect(t, 1, "64Mi of memory and 128Mi of hugepages-2Mi; the whole node has less hugepages-2Mi than that")
	onHost(t, h, "fit --cpu 1 --memory 5Gi").expect(t, 1, "the whole node has less memory than that")

	// The pages of both NUMA nodes together would do, but neither has enough left.
	h.Hold("a", "8", mi, "2").Hold("b", "4", mi, "1")
	h.Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
	for _, numa := range []int{1, 2} {
		h.Topology.Allocations.Memory[numa].Free["hugepages-2Mi"] = 16 * mi
	}
	fit("32Mi").expect(t, 1, "not enough hugepages-2Mi is free")
}

func TestARequestOfTheWrongFormBlamesNoPod(t *testing.T) {
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	r := onHost(t, h, "why p", pending("p", synthetic.App("app", "cpu=1 memory=0.1Gi")))
	r.expect(t, 0, "a fraction of a byte of memory, as a size like 0.1Gi does", "whole number of Mi", "It would fit with 102Mi.")
	r.lacks(t, "107374183", "In the way")

	h.Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores)
	r = onHost(t, h, "why p", pending("p", synthetic.App("app", "cpu=1 memory=64Mi")))
	r.expect(t, 0, "multiples of 2", "with a larger request, of 2 CPUs")
	r.lacks(t, "In the way")
}

func TestNoPodsAreNotCounted(t *testing.T) {
	h := synthetic.Lab("n0")
	none := workloadFile(t, "Deployment", "replicas: 0", "", 3)
	for line, want := range map[string]string{
		"fit -f " + none: "Fits, since it asks for no pod.",
		"can-drain n0":   "n0 can be drained: no pod has to move.",
		"why":            "There is no pod in namespace default",
	} {
		r := onHost(t, h, line)
		r.expect(t, 0, want)
		r.lacks(t, "0 pods")
	}
	onHost(t, h, "fit --cpu 5 --memory 64Mi").expect(t, 1, "Does not fit: the nodes have no room for the pod.")
	onHost(t, h, "place --cpu 5 --memory 64Mi").expect(t, 1, "Impossible: the nodes have no room for the pod.")
	two := workloadFile(t, "Deployment", "replicas: 2", "", 5)
	onHost(t, h, "fit -f "+two).expect(t, 1, "no room for any of the 2 pods of deployment/web")
	onHost(t, h, "fit -f "+workloadFile(t, "DaemonSet", "", "", 5)).expect(t, 1, "has no room on the one node that it selects")
	numa(t, "zones --cpu 5 --memory 64Mi --from FLEET").expect(t, 1, "There is no room for any replica")

	floor := fromYAML(t, fmt.Sprintf(limitRangeText, "{type: Container, min: {cpu: 2}}"))
	onHost(t, h, "fit --cpu 1 --memory 64Mi", floor).expect(t, 1, "Does not fit: the API server would refuse the pod: ")
}

func TestAPodOfOurSchedulerWaits(t *testing.T) {
	hosts := synthetic.Labs("a", "a", "a")
	hosts[0].Run("hog", synthetic.App("app", "cpu=13500m"))
	hosts[1].Node.Spec.Unschedulable = true
	runWeb(hosts[2], "ReplicaSet")
	pod := pending("p", synthetic.App("app", "cpu=3 memory=64Mi"))
	from := clusterFile(t, hosts, pod)
	for _, r := range []result{numa(t, "why p --from", from), numa(t, "fit --from", from, "-f", jsonFile(t, pod))} {
		r.expect(t, r.status, "Wait (OutOfcpu): n0", "Wait (NodeUnschedulable): n1", "Wait (TopologyAffinityError): n2")
		r.lacks(t, "Reject")
	}
}

func TestNoSchedulerIsAdvisedThatThePodsGetAlready(t *testing.T) {
	const advice = "Setting schedulerName"
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	h.Refuse("web-refused", admission.TopologyAffinityError, "cpu=3 memory=64Mi")
	own(h, "ReplicaSet", "web")
	optedIn := fromYAML(t, `{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {numascout.dev/scheduler: "true"}}}`)
	for line, status := range map[string]int{"why deploy/web": 0, "fit --cpu 3 --memory 64Mi": 1} {
		onHost(t, h, line).expect(t, status, advice)
		r := onHost(t, h, line, optedIn)
		r.expect(t, status, "Its namespace has the label numascout.dev/scheduler=true")
		r.lacks(t, advice)
	}
	// The workload has been given our scheduler since the refusal.
	h.Pods[0].Spec.SchedulerName = ours
	onHost(t, h, "why deploy/web").lacks(t, advice)
}

func TestWhySaysWhatBecomesOfAPodThatIsNotStuck(t *testing.T) {
	h := synthetic.Lab("n0")
	inFlight(h, "doomed", "cpu=9 memory=64Mi")
	onHost(t, h, "why doomed").expect(t, 0, "doomed is bound to n0, whose kubelet is about to refuse it")
	onHost(t, h, "why pod/gone").expect(t, 2, "if it was deleted, give its manifest to kubectl numa fit -f")
}

func TestAWrongTypeIsNamedInTheTermsOfYAML(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  containers: [{name: app}]\n"
	for _, c := range []struct{ original, edited, want string }{
		{"name: p", "name: 12", "metadata.name: it must be text: put the value in quotes"},
		{"name: p", "- name: p", "metadata: it must be a mapping"},
		{"spec:", "spec:\n  priority: \"4\"", "spec.priority: it must be a whole number, without quotes"},
		{"name: p", "name: p\n  creationTimestamp: today", `"today" is not a time`},
		{"name: p", "name: p: q", "put quotes around a value that has a colon"},
		{"  name: p", "  name: p\n\u00a0\u00a0  namespace: shop", "line 5 has a no-break space"},
	} {
		file := textFile(t, strings.Replace(pod, c.original, c.edited, 1))
		for _, r := range []result{numa(t, "fit --from FLEET -f", file), numa(t, "top --from", file)} {
			r.expect(t, 2, c.want)
			r.lacks(t, "unmarshal", "Go struct")
		}
	}
	numa(t, "fit --from FLEET -f", workloadFile(t, "Deployment", `replicas: "4"`, "", 1)).
		expect(t, 2, "spec.replicas: it must be a whole number, without quotes")
}

func TestRightsizeSaysHowToChangeAKindThatItCannotPatch(t *testing.T) {
	for kind, want := range map[string]string{
		"ReplicaSet": "Set these sizes in the pod template of replicaset/x, or of whatever owns that. A ReplicaSet does not replace its pods",
		"Job":        "give these sizes to the next Job",
	} {
		c := newSized(t)
		pod := c.pin("Pod", "x-abcde", "", "4-7")
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "x", Controller: new(true)}}
		c.add(sampleText, pod.Name, "500m", "100Mi")
		c.rightsize("--min-data 0").expect(t, 0, want)
	}
}
