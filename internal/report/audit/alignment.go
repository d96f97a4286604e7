package audit

import "github.com/numascout/numascout/kubelet"

func misaligned(s *snapshot) (found []candidate) {
	locator := kubelet.NewLocator(s.Node)
	kubeletsOwn := s.Node
	kubeletsOwn.DRA = kubelet.DRA{}
	withoutClaims := kubelet.NewLocator(kubeletsOwn)
	for _, c := range s.running {
		claims, _ := locator.ClaimsOf(c.pod.Ref, c.Name)
		if c.assignment.IsEmpty() && claims.IsEmpty() {
			continue
		}
		placement := locator.Locate(c.podAssignment, c.assignment)
		alignment := locator.Alignment(placement)
		if !alignment.IsMisaligned() {
			continue
		}
		finding := c.finding(s.severityOf(alignment))
		finding.Expected = "CPUs, memory and devices on the same NUMA nodes, and on no more than their size needs"
		finding.Seen = locator.ExplainAlignment(placement)
		finding.Remedy = s.assignmentRemedy()
		if !withoutClaims.Alignment(withoutClaims.Locate(c.podAssignment, c.assignment)).IsMisaligned() {
			finding.Remedy = claimsRemedy(claims, placement)
		}
		found = append(found, withCause(finding, finding.Seen))
	}
	return found
}

// assignmentRemedy is for a container that the kubelet itself has put out of line.
func (s *snapshot) assignmentRemedy() string {
	if s.Node.Config.Policy == kubelet.PolicySingleNUMANode {
		return "Recreate the pod. The kubelet's present policy does not place a container so, but keeps what it assigned earlier."
	}
	return "Recreate the pod once one NUMA node has room for it. To have the kubelet refuse such a placement, set its " +
		"topologyManagerPolicy to single-numa-node: `kubectl numa try-config` says what would become of the other pods."
}

// claimsRemedy is for a container that only its claims put out of line. The topology manager ignores those, so no
// policy helps.
func claimsRemedy(claims kubelet.ContainerClaims, placement kubelet.Placement) string {
	const matchAttribute = "`matchAttribute: resource.kubernetes.io/numaNode`, or pcieRoot where a driver lacks that"
	pinned := placement.CPUs | placement.Memory
	switch {
	case claims.UsesCPUDriver() && placement.Memory != 0 && placement.Memory != placement.CPUs:
		return "The kubelet pins memory without regard to " + kubelet.CPUDriver + ". Set memoryManagerPolicy: None on this node, " +
			"so that the kernel takes memory beside the CPUs. Drain the node and delete memory_manager_state first."
	case claims.UsesCPUDriver():
		return "Ask for the CPUs and the devices in one claim, with " + matchAttribute + "."
	case pinned == 0:
		return "Nothing of the container is pinned. Make the pod Guaranteed, with whole CPUs and " +
			"`schedulerName: numascout`. Or ask for the devices in one claim, with " + matchAttribute + "."
	case claims.NodesNeeded > pinned.Width():
		return "It has more devices than its NUMA nodes have. " +
			"To align it, split it into pods whose devices fit one NUMA node."
	default:
		return "Recreate the pod with `schedulerName: numascout`, which chooses DRA devices beside its CPUs. " +
			"If it has that, none was free there: set the chart's draTokens.enabled to steer the kubelet to free GPUs, " +
			"or scheduler.requireLocalDevices to make such a pod wait."
	}
}
