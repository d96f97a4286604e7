package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// site is a node, made ready for judging its pods.
type site struct {
	cluster  *planner.Cluster
	object   *corev1.Node
	topology kubelet.Node
	holdings *cluster.Holdings
	// doubt says why holdings may not be what the pods hold now, and warning why that could not be checked.
	doubt, warning string
}

// newSite takes a nil node for the pods that are on none of the cluster's.
func newSite(c *planner.Cluster, node *planner.Node) *site {
	s := &site{cluster: c, holdings: &cluster.Holdings{}, doubt: "it has no Node and no CustomNodeResource"}
	if node != nil {
		s.object = node.Object
		s.topology = node.Topology()
		s.holdings = node.Holdings()
		s.doubt = node.DoubtAboutHolders()
		s.warning = node.Caveat()
	}
	if c.Lacks(cluster.PartCNRs) {
		s.doubt = "its CustomNodeResource may not be read"
	}
	return s
}

// subject is a pod that is being judged.
type subject struct {
	*site
	pod *cluster.Pod
	row *Pod
	// knownEntitlement is nil until it is needed, which it is not for most pinned pods.
	knownEntitlement *admission.Entitlement
}

// judge is the one place where a pod gets its verdict.
func (s *site) judge(pod *cluster.Pod) *Pod {
	row := &Pod{
		Metadata: Metadata{Name: pod.Ref.Name, Namespace: pod.Ref.Namespace, UID: pod.Ref.UID},
		Workload: pod.Controller(),
		Node:     pod.Node,
		Phase:    pod.Phase,
		QoS:      pod.QoS,
	}
	j := &subject{site: s, pod: pod, row: row}
	if pod.Template != nil {
		row.Metadata.Labels = pod.Template.Labels
	}
	// A static pod meets no scheduler, whichever it names.
	if pod.Template != nil && !pod.IsMirror() {
		row.Scheduler = cmp.Or(pod.Template.Spec.SchedulerName, corev1.DefaultSchedulerName)
	}
	if pod.Stuck != nil {
		row.Message = pod.Stuck.Message
	}
	if pod.HasStuckResize() {
		row.StuckResize = "the kubelet " + query.ResizeState(pod.Resize.Reason) + " it"
	}
	// A file that was written by hand has no status.
	if pod.QoS == "" && pod.Template != nil {
		row.QoS = j.entitlement().QoS
	}
	if pod.Active() && pod.Node != "" {
		j.readObject()
	}
	row.Verdict, row.Reason = j.verdict()
	row.Pinned, row.Aligned = pinnedAndAligned(row)
	row.Protection = j.protection()
	row.Problem = j.isProblem()
	return row
}

func (j *subject) readObject() {
	row := j.row
	row.Held = j.holdings.Of(j.pod)
	row.Doubt = j.doubt
	row.Warning = j.warning
	resources := resourcesOf(row.Held.Containers)
	resources.DevicesUnknown = j.allowForUnreportedClaims(resources.Devices)
	if j.doubt != "" {
		row.DevicesUnknown = len(resources.Devices) > 0 || resources.DevicesUnknown || j.asksForDevices()
		row.FindingsUnknown = true
		return
	}
	row.Resources = resources
	// A note about the whole node, such as that nobody has tuned it, would stand beside every pinned pod.
	isOwn := func(f kubelet.Finding) bool { return f.Severity != kubelet.SeverityNote || j.pod.Is(f.Pod) }
	if worst := slices.IndexFunc(row.Held.Findings, isOwn); worst >= 0 {
		row.Finding = &row.Held.Findings[worst]
	}
	audit := j.topology.Condition(kubelet.PinningEnforced)
	isUnaudited := audit.Status == kubelet.Unknown && audit.Reason != "" && !row.CPUs.IsEmpty()
	switch {
	case hasFault(row):
	case row.Held.MayBeHurtBy != nil:
		row.Suspicion = fmt.Sprintf("the finding %s on its node hurts more pods than it names", row.Held.MayBeHurtBy.Kind)
	case j.topology.OmitsFaults() && !row.CPUs.IsEmpty():
		row.Suspicion = "its node has more errors and warnings than its agent publishes"
	}
	row.FindingsUnknown = !hasFault(row) && (isUnaudited || j.topology.OmitsFaults() || row.Suspicion != "")
}

func hasFault(row *Pod) bool {
	return row.Finding != nil && row.Finding.Severity != kubelet.SeverityNote
}

// entitlement goes by the QoS class alone if the pod's spec could not be read.
func (j *subject) entitlement() *admission.Entitlement {
	switch {
	case j.knownEntitlement != nil:
	case j.pod.Template != nil:
		j.knownEntitlement = new(j.cluster.EntitlementOf(j.pod))
	case j.pod.QoS == corev1.PodQOSGuaranteed || j.pod.QoS == "":
		j.knownEntitlement = &admission.Entitlement{AsksManagers: true, Holds: j.pod.Phase == corev1.PodPending}
	default:
		j.knownEntitlement = &admission.Entitlement{AsksManagers: j.asksForDevices(), WhyNotPinned: "the pod is not Guaranteed"}
	}
	return j.knownEntitlement
}

func (j *subject) asksForDevices() bool {
	return slices.ContainsFunc(j.pod.Other.Resources(), kubelet.Resource.IsExtended)
}

func (j *subject) verdict() (Verdict, string) {
	switch pod := j.pod; {
	case pod.Stuck != nil && pod.Stuck.Reason != "":
		return Refused, "the kubelet refused it with " + pod.Stuck.Reason
	case !pod.Active():
		return Ended, "it has " + strings.ToLower(string(pod.Phase)) + ", and holds nothing"
	case j.isGated():
		return Pending, "a scheduling gate holds it back"
	case pod.Node == "" && j.row.Message != "":
		return Pending, "its scheduler has found no node for it"
	case pod.Node == "":
		return Pending, "its scheduler has not tried it yet, or is not running"
	case j.doubt != "" && (j.entitlement().AsksManagers || j.row.DevicesUnknown):
		return Unknown, "nothing current is known of its node: " + j.doubt
	case j.doubt != "":
		return NotPinned, j.whyNotPinned()
	}
	if c := j.container(func(c *cluster.LocatedAssignment) bool { return !ptr.Deref(c.Aligned, true) }); c != nil {
		return Misaligned, titleOf(c) + " has " + c.AlignmentReason
	}
	if j.row.CPUs.IsEmpty() {
		return j.verdictWithoutCPUs()
	}
	return j.verdictWithCPUs()
}

func (j *subject) isGated() bool {
	return j.pod.Node == "" && j.pod.Template != nil && len(j.pod.Template.Spec.SchedulingGates) > 0
}

// container returns the first that matches of those that keep running, or nil.
func (j *subject) container(matches func(*cluster.LocatedAssignment) bool) *cluster.LocatedAssignment {
	for i := range j.row.Held.Containers {
		if c := &j.row.Held.Containers[i]; !c.Init && matches(c) {
			return c
		}
	}
	return nil
}

func titleOf(c *cluster.LocatedAssignment) string {
	if c.Name == "" {
		return "the pod"
	}
	return fmt.Sprintf("container %q", c.Name)
}

func hasCPUs(c *cluster.LocatedAssignment) bool { return !c.CPUs.IsEmpty() || !c.ClaimedCPUs.IsEmpty() }

// verdictWithCPUs does not hold a helper in the shared pool against the pod, unless that container has devices.
func (j *subject) verdictWithCPUs() (Verdict, string) {
	isInDoubt := func(c *cluster.LocatedAssignment) bool {
		return c.Aligned == nil && (hasCPUs(c) || len(c.Devices)+len(c.DeviceCounts)+len(c.ClaimedDevices) > 0)
	}
	if c := j.container(isInDoubt); c != nil {
		return Pinned, titleOf(c) + " is not known to be aligned: " + c.AlignmentReason
	}
	if j.row.DevicesUnknown {
		return Pinned, "it is not known to be aligned: " + claimsNotReported
	}
	if j.pod.Template == nil {
		return Aligned, ""
	}
	for _, spec := range j.pod.Template.Spec.Containers {
		if j.container(func(c *cluster.LocatedAssignment) bool { return c.Name == spec.Name && hasCPUs(c) }) != nil {
			continue
		}
		reason := fmt.Sprintf("container %q has no CPUs of its own", spec.Name)
		// The kubelet's rules explain nothing where the CPUs come from DRA.
		if !j.row.Held.AssignedCPUs().IsEmpty() && j.entitlement().WhyNotPinned != "" {
			reason = "not every container has CPUs of its own: " + j.entitlement().WhyNotPinned
		}
		return Aligned, reason
	}
	return Aligned, ""
}

func (j *subject) verdictWithoutCPUs() (Verdict, string) {
	held := j.row.Held
	isCPUDriver := func(devices Devices) bool { return devices.Name == kubelet.CPUDriver }
	isLost := func(f kubelet.Finding) bool { return f.Kind == kubelet.NotPinned && j.pod.Is(f.Pod) }
	mayHaveClaimedCPUs := j.topology.DRA.HasCPUDriver && j.row.DevicesUnknown || slices.ContainsFunc(j.row.Devices, isCPUDriver)
	switch {
	case len(held.Cpusets) > 0:
		return PinnedByOthers, "the kubelet has not pinned it, and the runtime or an NRI plugin has set its cpuset"
	case mayHaveClaimedCPUs:
		return Unknown, "it may have CPUs from the DRA driver " + kubelet.CPUDriver + ", and the node's agent does not say which"
	case len(held.Containers) > 0 || !j.entitlement().Holds || slices.ContainsFunc(held.Findings, isLost):
		return NotPinned, j.whyNotPinned()
	case j.pod.Terminating:
		return Ended, "it is being deleted, and holds nothing"
	case j.pod.Phase == corev1.PodRunning:
		j.row.DevicesUnknown = j.row.DevicesUnknown || j.asksForDevices()
		return Unknown, "the node's agent has not published what it holds yet"
	case j.cluster.IsDoomed(j.pod):
		return Pending, "it has a node, whose kubelet is about to refuse it"
	default:
		return Pending, "it has a node, whose agent has not seen it admitted yet"
	}
}

func (j *subject) whyNotPinned() string {
	entitlement := j.entitlement()
	cause := entitlement.WhyNotPinned
	if cause == "" && j.pod.Allocated != nil {
		cause = "the kubelet has not granted its resize"
	}
	cause = cmp.Or(cause, "the kubelet has given it no exclusive CPUs")
	if entitlement.WantsCPUs {
		return "it asks for whole CPUs, but " + cause
	}
	return cause
}

func pinnedAndAligned(row *Pod) (pinned, aligned *bool) {
	switch row.Verdict {
	case Aligned, Misaligned:
		return new(!row.CPUs.IsEmpty()), new(row.Verdict == Aligned)
	case Pinned, NotPinned:
		return new(row.Verdict == Pinned), nil
	default:
		return nil, nil
	}
}

func (j *subject) protection() Protection {
	switch pod := j.pod; {
	case j.row.Verdict == Refused:
		return Unprotected
	case j.row.Verdict == Ended:
		return ProtectionNotNeeded
	case j.row.Scheduler == workload.SchedulerName:
		return Protected
	case j.row.Held.AssignedCPUs().IsEmpty() && !j.entitlement().AsksManagers:
		return ProtectionNotNeeded
	case pod.Template == nil:
		return ProtectionUnknown
	default:
		return Unprotected
	}
}

// isProblem is false for most pods that are not pinned, since they never asked to be.
func (j *subject) isProblem() bool {
	row := j.row
	if hasFault(row) || row.Suspicion != "" || row.StuckResize != "" {
		return true
	}
	switch row.Verdict {
	case Refused, Misaligned, Unknown:
		return true
	case Pending:
		return !j.isGated()
	case NotPinned:
		return j.entitlement().WantsCPUs
	default:
		return false
	}
}
