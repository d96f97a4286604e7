package query

import (
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/kubelet/admission"
)

// TryPinning is the next step where a kubelet's resource managers are off.
const TryPinning = "To see what pinning would take: kubectl numa try-config"

// CheckTheAgent is the next step for a node whose data cannot be used.
func CheckTheAgent(node *planner.Node) string {
	return "To find the node's agent, whose log says more: kubectl get pods -A -l " + admission.AgentLabel + "=" + admission.AgentName +
		" --field-selector spec.nodeName=" + node.Name
}
