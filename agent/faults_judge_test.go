package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/reporttest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// This file has the rules of TestCompoundFaults. A CustomNodeResource says that it is current if AllocationsCurrent
// is True, and a NodeResourceTopology if it offers anything. No object can show an admission at the very instant, so
// these are the pods that a current object must count, unless they have ended:
//
//   - A pod that it lists, whole, and every pod that was admitted before that one.
//   - Where its figures are new: every pod that was admitted before the agent's last List.
//   - In any case: every pod that was admitted more than maxLag ago.

// maxLag is how long a stalled mirror goes unnoticed, with a poll and a write.
const maxLag = 5 * time.Second

// judge is what the rules remember.
type judge struct {
	// lastList is when the kubelet last answered the agent.
	lastList time.Time
	// desiredCNR and desiredNRT are the versions in the agent's last report, and the others are those in the API server.
	desiredCNR, desiredNRT, storedCNR, storedNRT version
	storedCNRText, storedNRTText                 string
}

// version is what one version of an object says.
type version struct {
	current bool
	free    fixture.Free
	// pods is the pods that the object lists, by name.
	pods map[string]kubelet.PodAssignment
}

func (s *simulation) versionOfCNR(object *cnr.CustomNodeResource) version {
	if object == nil || len(object.Status.TopologyZone) == 0 {
		return version{}
	}
	node, err := codec.FromCNR(object)
	fixture.Must(s.t, err)
	found := version{
		current: node.Condition(kubelet.AllocationsCurrent).Status == kubelet.True,
		free:    fixture.PublishedFree(object.Status.TopologyZone),
		pods:    map[string]kubelet.PodAssignment{},
	}
	if node.Allocations != nil {
		for _, pod := range node.Allocations.Pods {
			name := pod.Pod.Name
			if name == kubelet.UnknownUID {
				name = strings.TrimPrefix(pod.Pod.UID, "uid-")
			}
			found.pods[name] = pod
		}
	}
	return found
}

func versionOfNRT(object *nrtapi.NodeResourceTopology) version {
	if object == nil {
		return version{}
	}
	free := fixture.Available(object)
	return version{current: len(free) > 0, free: free}
}

// checkReport judges every version that the agent wants to write, including those that a later one overtakes.
func (s *simulation) checkReport(v *view) {
	if !v.rebuilt {
		return
	}
	for _, finding := range v.report.Findings {
		if finding.Severity != kubelet.SeverityNote || strings.Contains(strings.ToLower(finding.Remedy), "drain") {
			s.fail("a healthy node has the finding %+v", finding)
		}
	}
	if len(v.report.Node.Taints) > 0 {
		s.fail("a healthy node has the taints %v", v.report.Node.Taints)
	}
	object, topology := s.versionOfCNR(codec.ToCNR(v.report.Node)), versionOfNRT(v.report.NRT)
	if object.current != s.judge.desiredCNR.current || !maps.Equal(object.free, s.judge.desiredCNR.free) {
		condition := v.report.Node.Condition(kubelet.AllocationsCurrent)
		s.note("    the agent reports %s (%s): %v", condition.Status, condition.Reason, slices.Sorted(maps.Keys(object.pods)))
	}
	// Both objects are made from the same allocations, and only one of them names the pods.
	topology.pods = object.pods
	s.checkDesired("CustomNodeResource", &s.judge.desiredCNR, object)
	s.checkDesired("NodeResourceTopology", &s.judge.desiredNRT, topology)
}

func (s *simulation) checkAgainstScratch(follower *reporttest.Follower, v *view) {
	if !v.rebuilt {
		return
	}
	if err := follower.Check(v.Observe(), v.built, v.state, v.report); err != nil {
		s.fail("%v", err)
	}
}

func (s *simulation) checkDesired(kind string, last *version, next version) {
	var admittedBefore time.Time
	if next.current != last.current || !maps.Equal(next.free, last.free) {
		admittedBefore = s.judge.lastList
	}
	*last = next
	s.check("the desired "+kind, next, admittedBefore)
}

// checkStoredObjects judges what the API server has now.
func (s *simulation) checkStoredObjects() {
	j := &s.judge
	if text := s.agent.cnrs.Object(); text != j.storedCNRText {
		var object cnr.CustomNodeResource
		fixture.Must(s.t, json.Unmarshal([]byte(text), &object))
		j.storedCNRText, j.storedCNR = text, s.versionOfCNR(&object)
	}
	if text := s.agent.nrts.Object(); text != j.storedNRTText {
		var object nrtapi.NodeResourceTopology
		fixture.Must(s.t, json.Unmarshal([]byte(text), &object))
		j.storedNRTText, j.storedNRT = text, versionOfNRT(&object)
	}
	// An agent that is gone or cannot write withdraws nothing. Readers find that out from its pod.
	longAgo := time.Now().Add(-maxLag)
	couldWrite := !s.agent.started.IsZero() && s.agent.started.Before(longAgo) && s.faults.apiServerDown.Before(longAgo)
	if !couldWrite {
		longAgo = time.Time{}
	}
	s.check("the stored CustomNodeResource", j.storedCNR, longAgo)
	s.check("the stored NodeResourceTopology", j.storedNRT, longAgo)
}

func (s *simulation) sampleStoredObjects() {
	for !s.over {
		s.checkStoredObjects()
		s.sleep(s.upTo(500 * time.Millisecond))
	}
}

// check fails unless a current version counts the pods that it lists, those before them, and those that were
// admitted before the given time.
func (s *simulation) check(what string, v version, admittedBefore time.Time) {
	if !v.current {
		return
	}
	var counted []*simulatedPod
	listsALaterPod := false
	for _, pod := range slices.Backward(s.node.pods) {
		name := pod.object.Ref.Name
		listed, isListed := v.pods[name]
		listsALaterPod = listsALaterPod || isListed
		switch {
		case !pod.active:
			continue
		case pod.admitted.IsZero() && isListed && !s.isAssignedAll(pod):
			s.fail("%s lists %s, whose admission is under way", what, name)
		case pod.admitted.IsZero():
			continue
		case !listsALaterPod && !pod.admitted.Before(admittedBefore):
			continue
		}
		counted = append(counted, pod)
		// Without a spec, pods with equal memory can be mixed up. They have no UID, and only the sums must be right.
		namesIt := v.pods != nil && listed.Pod.UID != kubelet.UnknownUID
		if shown, held := describeAssignments(listed.Containers), describeAssignments(pod.held); namesIt && shown != held {
			s.fail("%s says that it is current, and gives %s {%s} where it holds {%s}", what, name, shown, held)
		}
	}
	free := s.node.freeWith(counted)
	for key, amount := range v.free {
		if limit, isTracked := free[key]; isTracked && amount > limit {
			s.fail("%s says that it is current, and offers %d of %s where %d are free", what, amount, key, limit)
		}
	}
}

// isAssignedAll reports whether only the end of the pod's admission is still to come.
func (s *simulation) isAssignedAll(pod *simulatedPod) bool {
	for i, container := range pod.object.Containers {
		held := pod.held[i]
		lacksCPUs := pod.object.Guaranteed && int64(held.CPUs.Size()) < container.MilliCPU/1000
		lacksMemory := pod.object.Guaranteed && s.node.empty.Memory != nil && held.Memory == nil
		if lacksCPUs || lacksMemory || int64(len(held.Devices[nic])) < container.Requests[nic] {
			return false
		}
	}
	return true
}

// describeAssignments is equal for two pods that have the same CPUs, devices and amount of memory.
func describeAssignments(containers []kubelet.ContainerAssignment) string {
	var devices []string
	var bytes int64
	for _, container := range containers {
		devices = append(devices, container.Devices[nic]...)
		for _, block := range container.Memory {
			bytes += block.Bytes
		}
	}
	slices.Sort(devices)
	return fmt.Sprintf("CPUs [%s], devices %v, %dMi", kubelet.PodAssignment{Containers: containers}.CPUs(), devices, bytes>>20)
}

// freeWith returns what the managers have free if only those pods hold anything. It includes the amounts that are 0.
func (n *simulatedNode) freeWith(pods []*simulatedPod) fixture.Free {
	free := fixture.Free{}
	add := func(numa kubelet.IDSet, resource kubelet.Resource, amount int64) {
		free[fmt.Sprintf("%s/%s", numa, resource)] += amount
	}
	cpus := n.empty.CPUs
	var heldDevices []string
	for _, pod := range pods {
		for _, held := range pod.held {
			cpus = cpus.Difference(held.CPUs)
			heldDevices = append(heldDevices, held.Devices[nic]...)
			for _, block := range held.Memory {
				add(block.NUMA, block.Resource, -block.Bytes)
			}
		}
	}
	for _, numa := range n.machine.NUMA {
		add(kubelet.NewIDSet(numa.ID), kubelet.CPU, int64(numa.CPUs.Intersection(cpus).Size()))
		add(kubelet.NewIDSet(numa.ID), kubelet.Memory, numa.Memory[kubelet.Memory])
	}
	for _, device := range n.empty.Devices {
		add(device.NUMA, nic, 1)
		if slices.Contains(heldDevices, device.ID) {
			add(device.NUMA, nic, -1)
		}
	}
	return free
}

func (s *simulation) checkEvent(event corev1.Event) {
	// An agent that may not watch pods cannot audit them, and says so.
	isAboutItsRole := !s.agent.mayWatchPods && event.Reason == "PinningEnforcedUnknown"
	if event.Type != corev1.EventTypeNormal && !isAboutItsRole {
		s.fail("a healthy node has the Event %s %s: %s", event.Type, event.Reason, event.Message)
	}
}

// checkRecovered keeps an agent that never says "current" from passing.
func (s *simulation) checkRecovered() {
	active := slices.DeleteFunc(slices.Clone(s.node.pods), func(pod *simulatedPod) bool { return !pod.active })
	free := s.node.freeWith(active)
	maps.DeleteFunc(free, func(_ string, amount int64) bool { return amount == 0 })
	for kind, stored := range map[string]version{"CNR": s.judge.storedCNR, "NRT": s.judge.storedNRT} {
		if !stored.current || !maps.Equal(stored.free, free) {
			s.fail("after the faults, the %s is %+v where %v is free", kind, stored, free)
		}
	}
}
