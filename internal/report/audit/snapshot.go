package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// maxHurts bounds the pods that a finding names.
const maxHurts = 5

// scene is an Input, joined so that each check is a simple loop.
type scene struct {
	Input
	live    map[kubelet.PodRef]*kubelet.Pod
	running []container
	// owners has the holder of each of the exclusive CPUs.
	owners    map[int]kubelet.PodRef
	exclusive kubelet.IDSet
	// since has the findings of the last reading, by key.
	since map[string]time.Time
}

// container is a running container that its pod's status names.
type container struct {
	kubelet.Container
	pod           *kubelet.Pod
	holding       kubelet.ContainerAssignment
	podAssignment kubelet.PodAssignment
	// cgroup has empty sets if it was not found.
	cgroup kubelet.ContainerCgroup
}

func (c container) pinned() bool { return !c.holding.CPUs.IsEmpty() || len(c.holding.Memory) > 0 }

func (c container) finding(severity kubelet.Severity) kubelet.Finding {
	return kubelet.Finding{Severity: severity, Pod: c.pod.Ref, Container: c.Name}
}

func newScene(in Input, findings []kubelet.Finding) *scene {
	s := &scene{Input: in, live: map[kubelet.PodRef]*kubelet.Pod{}, owners: map[int]kubelet.PodRef{}, since: map[string]time.Time{}}
	for _, finding := range findings {
		s.since[finding.Key()] = finding.Since
	}
	holdings := map[kubelet.PodRef][]kubelet.ContainerAssignment{}
	for _, holder := range in.Node.Allocations.Pods {
		holdings[holder.Pod] = holder.Containers
		for _, cpu := range holder.CPUs().UnsortedList() {
			s.owners[cpu] = holder.Pod
		}
	}
	s.exclusive = kubelet.NewIDSet(slices.Collect(maps.Keys(s.owners))...)
	for i := range in.Pods {
		if pod := &in.Pods[i]; !pod.Ended() {
			s.live[pod.Ref] = pod
			s.addRunning(pod, holdings[pod.Ref])
		}
	}
	return s
}

func (s *scene) addRunning(pod *kubelet.Pod, holdings []kubelet.ContainerAssignment) {
	for _, status := range slices.Concat(pod.Containers, pod.Ephemeral) {
		if !status.Running || status.ID == "" {
			continue
		}
		c := container{Container: status, pod: pod, podAssignment: kubelet.PodAssignment{Pod: pod.Ref, Containers: holdings}}
		if i := slices.IndexFunc(holdings, func(h kubelet.ContainerAssignment) bool { return h.Name == status.Name }); i >= 0 {
			c.holding = holdings[i]
		}
		// The containers of a pod with a budget have their memory in the pod's.
		if budget := c.podAssignment.Budget(); len(budget.Memory) > 0 && slices.ContainsFunc(pod.Containers, func(spec kubelet.Container) bool { return spec.Name == status.Name }) {
			c.holding.Memory = budget.Memory
		}
		if s.Cgroups != nil {
			c.cgroup = s.Cgroups.Pods[pod.KubeletUID].Containers[status.ID]
		}
		s.running = append(s.running, c)
	}
}

// othersAmong returns those of the CPUs that other pods hold, and these pods in order.
func (s *scene) othersAmong(cpus kubelet.IDSet, self kubelet.PodRef) (kubelet.IDSet, []kubelet.PodRef) {
	var hit []int
	var pods []kubelet.PodRef
	for _, cpu := range cpus.UnsortedList() {
		owner, held := s.owners[cpu]
		// A holder that the ledger knows by name alone may be this very pod.
		if held && owner != self && (owner.UID != kubelet.UnknownUID || owner.PodName != self.PodName) {
			hit, pods = append(hit, cpu), append(pods, owner)
		}
	}
	slices.SortFunc(pods, kubelet.ComparePodRefs)
	return kubelet.NewIDSet(hit...), slices.Compact(pods)
}

// unverified returns the findings of a kind that can't be checked now, while their pods live.
func (s *scene) unverified(kind kubelet.FindingKind, findings []kubelet.Finding) []kubelet.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(finding kubelet.Finding) bool {
		if finding.Kind != kind {
			return true
		}
		holds := slices.ContainsFunc(s.Node.Allocations.Pods, func(h kubelet.PodAssignment) bool { return h.Pod == finding.Pod })
		gone := s.live[finding.Pod] == nil && !holds && (len(s.Pods) > 0 || !s.anyPinned())
		return finding.Pod != kubelet.PodRef{} && gone
	})
}

func (s *scene) anyPinned() bool {
	return !s.exclusive.IsEmpty() || slices.ContainsFunc(s.Node.Allocations.Pods, func(holder kubelet.PodAssignment) bool {
		return slices.ContainsFunc(holder.Containers, func(h kubelet.ContainerAssignment) bool { return len(h.Memory) > 0 })
	})
}

// pinnedButUnseen reports whether pinned containers run, and none has a cpuset that we can read.
func (s *scene) pinnedButUnseen() bool {
	return slices.ContainsFunc(s.running, container.pinned) &&
		!slices.ContainsFunc(s.running, func(c container) bool { return c.pinned() && !c.cgroup.CPUs.IsEmpty() })
}

// severityOf is a warning only where the policy has promised alignment.
func (s *scene) severityOf(alignment kubelet.Alignment) kubelet.Severity {
	if s.Node.Config.PromisesAlignment(alignment) {
		return kubelet.SeverityWarning
	}
	return kubelet.SeverityNote
}

func hurting(finding kubelet.Finding, pods []kubelet.PodRef) kubelet.Finding {
	for _, pod := range pods[:min(len(pods), maxHurts)] {
		finding.Hurts = append(finding.Hurts, pod.PodName)
	}
	finding.HurtsOmitted = len(pods) - len(finding.Hurts)
	return finding
}

func cpuText(cpus kubelet.IDSet) string {
	if cpus.Size() == 1 {
		return "CPU " + cpus.String()
	}
	return "CPUs " + cpus.String()
}
