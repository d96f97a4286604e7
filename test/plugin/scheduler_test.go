package plugin

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/synthetic"
)

// clusterFile writes the hosts' objects, and any others, to a file.
func clusterFile(tb testing.TB, hosts []*synthetic.Host, objects ...any) string {
	for _, h := range hosts {
		objects = append(objects, codec.ToCNR(h.Topology), h.Node)
		for _, pod := range h.Pods {
			objects = append(objects, pod)
		}
	}
	return jsonFile(tb, objects...)
}

func inFlight(h *synthetic.Host, name, amounts string) {
	h.Run(name, synthetic.App("app", amounts)).Status = corev1.PodStatus{
		Phase: corev1.PodPending, QOSClass: corev1.PodQOSGuaranteed,
	}
}

func TestPodsInFlightAreCounted(t *testing.T) {
	hosts := synthetic.Labs("a")
	inFlight(hosts[0], "first", "cpu=3 memory=64Mi")
	inFlight(hosts[0], "doomed", "cpu=9 memory=64Mi")
	numa(t, "fit --cpu 3 --memory 64Mi --from", clusterFile(t, hosts)).expect(t, 0, "Admit 2: n0")

	// NUMA nodes 1 and 2 have 4 and 3 CPUs free. The pod in flight fits only if it comes before the new one.
	hosts = synthetic.Labs("a")
	hosts[0].Hold("a", "8", mi, "2").Hold("b", "12-15", mi, "3")
	inFlight(hosts[0], "first", "cpu=4 memory=64Mi")
	numa(t, "fit --cpu 3 --memory 64Mi --from", clusterFile(t, hosts)).expect(t, 1, "Unknown: n0", "depends on the order")
}

func TestThePluginKnowsOfTheScheduler(t *testing.T) {
	const advice = "schedulerName: numascout"
	numa(t, "why deploy/web --from FLEET").expect(t, 0, advice)
	numa(t, "fit -f WEB --from FLEET").expect(t, 0, "Reject TopologyAffinityError: node-1", advice)

	pod := synthetic.Pod(synthetic.App("app", "cpu=5 memory=64Mi"))
	pod.Name, pod.Spec.SchedulerName = "big", "numascout"
	fit := numa(t, "fit --from FLEET -f", jsonFile(t, pod))
	fit.expect(t, 1, "Wait (TopologyAffinityError)")

	const message = "0/6 nodes are available: 6 node(s) would refuse the pod with TopologyAffinityError"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
	why := numa(t, "why big --from FLEET --from", jsonFile(t, pod))
	why.expect(t, 0, "The scheduler says: "+message, "Wait (TopologyAffinityError)")
	if strings.Contains(fit.out+why.out, advice) {
		t.Errorf("the pod already names the scheduler:\n%s%s", fit.out, why.out)
	}
}

func TestWhySaysWhenAnAutoscalerWillAddNoNode(t *testing.T) {
	const remark = "An autoscaler will add no node for it, since by totals it fits on n0."
	// The lab's node has 14 CPUs to give, and at most 4 on one NUMA node.
	for name, test := range map[string]struct {
		amounts  string
		cordoned bool
		want     bool
	}{
		"only NUMA is in the way": {amounts: "cpu=5 memory=64Mi", want: true},
		"the totals are short":    {amounts: "cpu=15 memory=64Mi"},
		"the node is cordoned":    {amounts: "cpu=5 memory=64Mi", cordoned: true},
		"the pod fits":            {amounts: "cpu=4 memory=64Mi"},
	} {
		hosts := synthetic.Labs("a")
		hosts[0].Node.Spec.Unschedulable = test.cordoned
		pod := synthetic.Pod(synthetic.App("app", test.amounts))
		pod.Name, pod.Spec.SchedulerName = "big", "numascout"
		why := numa(t, "why big --from", clusterFile(t, hosts, pod))
		why.expect(t, 0, "big is pending")
		if strings.Contains(strings.Join(strings.Fields(why.out), " "), remark) != test.want {
			t.Errorf("if %s, the remark should be there: %t\n%s", name, test.want, why.out)
		}
	}
}
