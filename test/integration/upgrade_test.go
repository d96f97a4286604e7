package integration_test

import (
	"net/http"
	"strings"
	"testing"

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
