package integration_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// An upgrade or a rollback that changes impersonateNode changes the role at once, and the agents one by one.
func TestAgentStaysExactAfterItsRoleHasChanged(t *testing.T) {
	n, _ := busyNode(t)
	ended := n.Kubelet.State().Pods[0]
	n.AwaitStatus("ok cgroups")
	n.Proxy.Intercept(func(r rig.Request, w http.ResponseWriter) bool {
		for _, resource := range []string{"/pods", "/nodes", "/resourceslices"} {
			if strings.HasSuffix(r.Path, resource) {
				return rig.Refuse(w, http.StatusForbidden)
			}
		}
		return false
	})
	// The API server checks a watch's rights only when it opens.
	n.Proxy.Down()
	n.Proxy.Up()
	n.AwaitStatus("NO pods")

	n.Run("late", rig.App(3, 12, 13))
	n.AwaitExact()
	n.Remove(ended)
	n.AwaitExact()
}

// In a rollout hundreds of agents start at once, and the API server may be slow to give each its Node.
func TestASlowStartDoesNotEraseThePolicy(t *testing.T) {
	n, agent := busyNode(t)
	policy := n.AwaitCondition(kubelet.PolicyKnown, kubelet.True, "").Status.TopologyPolicy
	agent.Stop()
	n.AwaitCondition(kubelet.AgentReady, kubelet.False, "")
	stopped := len(n.CNRs.Versions())

	var once sync.Once
	n.Proxy.Intercept(func(r rig.Request, _ http.ResponseWriter) bool {
		if strings.HasSuffix(r.Path, "/nodes") {
			once.Do(func() { time.Sleep(4 * time.Second) })
		}
		return false
	})
	n.StartAgent()
	n.AwaitExact()
	n.AwaitCondition(kubelet.PolicyKnown, kubelet.True, "")
	for _, version := range n.CNRs.Versions()[stopped:] {
		fixture.Expect(t, "the policy", policy, version.Object().Status.TopologyPolicy)
	}
}
