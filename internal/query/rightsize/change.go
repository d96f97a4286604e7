package rightsize

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

// This file describes a change that the predictor has admitted.

// adopt makes the trial the advice. passedOver is what kept the wanted sizes from being advised, or nil.
func (s *subject) adopt(t *trial, containers []Container, passedOver *objection) {
	// A pointer into the trial would keep all of it in memory, with the states of its nodes.
	s.newPod = new(t.resized)
	s.newNodes = t.destinations
	s.advice.Containers = containers
	if passedOver != nil {
		s.note("the change is smaller than the usage calls for, since with all of it %s", passedOver.reason)
	}
	change := &Change{Gain: t.gain(), Aligned: t.isAligned, InPlace: t.inPlace(), RolloutUnproved: t.isRolloutUnproved}
	change.Patches, change.How = s.patches(change.InPlace)
	s.advice.Change = change
	s.noteWhatMayInterfere(t)
}

func (s *subject) noteWhatMayInterfere(t *trial) {
	for _, remark := range t.warnings {
		s.note("%s", remark)
	}
	if s.vpa != nil && s.vpa.SetsRequests() {
		s.note("the VerticalPodAutoscaler %s will overwrite these sizes unless its updateMode is Off", s.vpa.Name)
	}
	if s.controller != nil && s.controller.Owner != "" {
		s.note("%s manages it, and may undo a patch: make the change there", s.controller.Owner)
	}
	if hpa := firstOf(s.Objects.HPAs, s.names()); hpa != nil {
		for _, container := range s.advice.Containers {
			for name, r := range container.resources {
				if r.Changes() && slices.Contains(hpa.ByUtilization, name) {
					s.note("the HorizontalPodAutoscaler %s scales by %s as a share of the request: change its target "+
						"too, or it will change the number of pods", hpa.Name, name)
				}
			}
		}
	}
	for _, node := range t.changes.Before() {
		if policy := node.Topology().Config.Policy; t.isAligned && !policy.RejectsUnaligned() {
			s.note("the topology policy %s does not enforce alignment: it is predicted for a pod that takes the "+
				"place of an old one", policy)
		}
	}
	request := s.requestOn(s.model, t.resized.Spec())
	var running int64
	for _, container := range request.Containers {
		if !container.Init {
			running += container.CPUs
		}
	}
	if s.mayHaveExclusiveCPUs(s.model) && request.Pod.CPUs > running {
		s.note("an init container keeps %d CPUs for as long as the pod runs: cut it too", request.Pod.CPUs)
	}
}

// inPlace gives the answer of the pod that is hardest to resize.
func (t *trial) inPlace() kubelet.InPlace {
	answer := kubelet.InPlace{Possible: new(true)}
	var restarted []string
	for _, pod := range t.changing {
		r := kubelet.Resizing{Guaranteed: t.isGuaranteed(), Static: pod.IsMirror()}
		for _, container := range t.advice.Containers {
			restarts := func(name corev1.ResourceName) bool {
				policy := inputs.ContainerResource{Container: container.Name, Resource: name}
				return slices.Contains(t.Objects.Pod(pod.Ref.PodName).Restarts, policy)
			}
			memory := container.Memory
			isLive := memory.Changes() && !restarts(corev1.ResourceMemory)
			r.ChangesCPU = r.ChangesCPU || container.CPU.Changes()
			r.ChangesMemory = r.ChangesMemory || memory.Changes()
			r.ChangesLiveMemory = r.ChangesLiveMemory || isLive
			lowersLimit := memory.movesLimit && memory.Advised < memory.Holds
			r.LowersLiveMemoryLimit = r.LowersLiveMemoryLimit || isLive && lowersLimit
			for name, resource := range container.resources {
				if resource.Changes() && restarts(name) && !slices.Contains(restarted, container.Name) {
					restarted = append(restarted, container.Name)
				}
			}
		}
		here := t.configOf(pod).ResizesInPlace(r)
		switch {
		case here.Possible == nil:
			answer = here
		case !here.IsPossible():
			return here
		}
	}
	if t.someMove {
		return kubelet.NotInPlace("the new size has no room on the node of every pod")
	}
	if answer.IsPossible() && restarted != nil {
		answer.Reason = "its resizePolicy restarts " + strings.Join(restarted, ", ")
	}
	return answer
}
