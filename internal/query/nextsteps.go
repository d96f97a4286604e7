package query

import (
	"fmt"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// NextStep is a command for the reader to run. The zero value means that there is none.
type NextStep struct{ Purpose, Command string }

// NextStep prints the step, if there is one.
func (p *Page) NextStep(step NextStep) {
	if step.Command != "" {
		p.SayCommand(step.Purpose+":", step.Command)
	}
}

// TryPinning is the next step where a kubelet's resource managers are off.
func TryPinning() NextStep {
	return NextStep{"To see what pinning would take", "kubectl numa try-config"}
}

// CheckTheAgent is the next step for a node whose data cannot be used.
func CheckTheAgent(node *planner.Node) NextStep {
	return NextStep{
		"To find the node's agent, whose log says more",
		fmt.Sprintf("kubectl get pods -A -l %s=%s --field-selector spec.nodeName=%s", admission.AgentLabel, admission.AgentName, node.Name),
	}
}

// AskWhy is the next step for a pod that was refused, is pending, or whose resize is stuck.
func AskWhy(pod kubelet.PodName) NextStep {
	return NextStep{"To see what would work", fmt.Sprintf("kubectl numa why -n %s %s", pod.Namespace, pod.Name)}
}

// DescribePod is the next step for a pod with any other problem.
func DescribePod(pod kubelet.PodName) NextStep {
	return NextStep{"To see more", fmt.Sprintf("kubectl numa describe -n %s pod/%s", pod.Namespace, pod.Name)}
}

// DescribeNode is the next step where the cause is to be sought on the node.
func DescribeNode(purpose, node string) NextStep {
	return NextStep{purpose, "kubectl numa describe " + node}
}
