package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/numascout/numascout/topology/model"
)

// maxHurts bounds the pods that a finding names.
const maxHurts = 5

// scene is an Input, joined so that each check is a simple loop.
type scene struct {
	Input
	live    map[model.PodRef]*model.Pod
	running []container
	// owners has the holder of each of the exclusive CPUs.
	owners    map[int]model.PodRef
	exclusive model.IDSet
	// since has the findings of the last reading, by key.
	since map[string]time.Time
}

// container is a running container that its pod's status names.
type container struct {
	model.Container
	pod     *model.Pod
	holding model.Holding
	// cgroup has empty sets if it was not found.
	cgroup model.ContainerCgroup
}

func (c container) pinned() bool { return !c.holding.CPUs.IsEmpty() || len(c.holding.Memory) > 0 }

func (c container) finding(severity model.Severity) model.Finding {
	return model.Finding{Severity: severity, Pod: c.pod.Ref, Container: c.Name}
}

func newScene(in Input, findings []model.Finding) *scene {
	s := &scene{Input: in, live: map[model.PodRef]*model.Pod{}, owners: map[int]model.PodRef{}, since: map[string]time.Time{}}
	for _, finding := range findings {
		s.since[finding.Key()] = finding.Since
	}
	holdings := map[model.PodRef][]model.Holding{}
	for _, holder := range in.Node.Books.Holders {
		holdings[holder.Pod] = holder.Containers
		for _, cpu := range holder.CPUs().UnsortedList() {
			s.owners[cpu] = holder.Pod
		}
	}
	s.exclusive = model.NewIDSet(slices.Collect(maps.Keys(s.owners))...)
	for i := range in.Pods {
		if pod := &in.Pods[i]; !pod.Ended() {
			s.live[pod.Ref] = pod
			s.addRunning(pod, holdings[pod.Ref])
		}
	}
	return s
}

func (s *scene) addRunning(pod *model.Pod, holdings []model.Holding) {
	for _, status := range slices.Concat(pod.Containers, pod.Ephemeral) {
		if !status.Running || status.ID == "" {
			continue
		}
		c := container{Container: status, pod: pod}
		if i := slices.IndexFunc(holdings, func(h model.Holding) bool { return h.Name == status.Name }); i >= 0 {
			c.holding = holdings[i]
		}
		if s.Cgroups != nil {
			c.cgroup = s.Cgroups.Pods[pod.KubeletUID].Containers[status.ID]
		}
		s.running = append(s.running, c)
	}
}

// othersAmong returns those of the CPUs that other pods hold, and these pods in order.
func (s *scene) othersAmong(cpus model.IDSet, self model.PodRef) (model.IDSet, []model.PodRef) {
	var hit []int
	var pods []model.PodRef
	for _, cpu := range cpus.UnsortedList() {
		owner, held := s.owners[cpu]
		// A holder that the ledger knows by name alone may be this very pod.
		if held && owner != self && (owner.UID != model.UnknownUID || owner.PodName != self.PodName) {
			hit, pods = append(hit, cpu), append(pods, owner)
		}
	}
	slices.SortFunc(pods, model.ComparePodRefs)
	return model.NewIDSet(hit...), slices.Compact(pods)
}

// unverified returns the findings of a kind that can't be checked now, while their pods live.
func (s *scene) unverified(kind model.FindingKind, findings []model.Finding) []model.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(finding model.Finding) bool {
		if finding.Kind != kind {
			return true
		}
		holds := slices.ContainsFunc(s.Node.Books.Holders, func(h model.Holder) bool { return h.Pod == finding.Pod })
		gone := s.live[finding.Pod] == nil && !holds && (len(s.Pods) > 0 || !s.anyPinned())
		return finding.Pod != model.PodRef{} && gone
	})
}

func (s *scene) anyPinned() bool {
	return !s.exclusive.IsEmpty() || slices.ContainsFunc(s.Node.Books.Holders, func(holder model.Holder) bool {
		return slices.ContainsFunc(holder.Containers, func(h model.Holding) bool { return len(h.Memory) > 0 })
	})
}

// pinnedButUnseen reports whether pinned containers run, and none has a cpuset that we can read.
func (s *scene) pinnedButUnseen() bool {
	return slices.ContainsFunc(s.running, container.pinned) &&
		!slices.ContainsFunc(s.running, func(c container) bool { return c.pinned() && !c.cgroup.CPUs.IsEmpty() })
}

// alignmentSeverity is a warning only where a policy has promised alignment.
func (s *scene) alignmentSeverity() model.Severity {
	settings := s.Node.Settings
	strict := settings.Policy == model.PolicyRestricted || settings.Policy == model.PolicySingleNUMANode
	if strict && (settings.CPUManager == model.ManagerOn || settings.MemoryManager == model.ManagerOn) {
		return model.SeverityWarning
	}
	return model.SeverityNote
}

func hurting(finding model.Finding, pods []model.PodRef) model.Finding {
	for _, pod := range pods[:min(len(pods), maxHurts)] {
		finding.Hurts = append(finding.Hurts, pod.PodName)
	}
	finding.HurtsOmitted = len(pods) - len(finding.Hurts)
	return finding
}

func cpuText(cpus model.IDSet) string {
	if cpus.Size() == 1 {
		return "CPU " + cpus.String()
	}
	return "CPUs " + cpus.String()
}
