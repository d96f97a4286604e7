package integration_test

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/ledger"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func TestAChangedPolicyExplainsAStoppedKubelet(t *testing.T) {
	for name, startsLate := range map[string]bool{"an agent that ran throughout": false, "a new agent": true} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Run("a", rig.App(1, 4, 5))
			config := fakekubelet.Config("single-numa-node")
			n.Kubelet.Write("config.yaml", []byte(config))
			if !startsLate {
				n.StartAgent()
				n.AwaitExact()
				n.AwaitCondition(kubelet.PolicyKnown, kubelet.True, string(kubelet.FromConfigz))
			}
			n.Kubelet.Stop()
			n.Kubelet.Write("config.yaml", []byte(strings.Replace(config, `"static"`, `"none"`, 1)))
			if startsLate {
				n.StartAgent()
			}

			n.CNRs.Await("the reason", func(object *cnr.CustomNodeResource) error {
				condition, _ := object.Status.GetCondition(string(kubelet.AllocationsCurrent))
				return rig.Contains(condition.Message, "Delete cpu_manager_state")
			})
			n.AwaitCondition(kubelet.AllocationsCurrent, kubelet.False, ledger.ReasonUnreachable)
			n.AwaitStatus("RestartRisk")
			n.AwaitEvent(n.Name, "RestartRisk")
		})
	}
}

func TestRefusedPodsThatAreDeletedAtOnceAreNoticed(t *testing.T) {
	n, _ := busyNode(t)
	pod := n.Create("gone", rig.App(1, 4, 5, 6, 7))
	n.Refuse(pod)
	n.Delete(pod)
	n.AwaitEvent(n.Name, "/pod/gone: expected")
	fixture.Must(t, rig.Equal(0, len(n.CNRs.Latest().Spec.Taints)))
}

func TestAPodThatIsHurtHearsOfIt(t *testing.T) {
	n, _ := busyNode(t)
	n.Pin(n.Kubelet.State().Pods[0], rig.App(1, 4, 5, 8))
	n.AwaitEvent("b", "hurt by a finding on pod "+n.Name+"/a")
}
