package rightsize

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
)

// maxCPUSizes bounds the sizes that are tried between the wanted CPUs and the present ones.
const maxCPUSizes = 16

// objection is why a change is not advised.
type objection struct {
	verdict Verdict
	reason  string
	stall   *planner.Stall
}

// workload returns the present pods as a workload. It goes by a running pod where webhooks may have added what
// the template lacks, such as a sidecar or a device.
func (s *subject) workload() workload.Workload {
	var w workload.Workload
	if s.controller != nil {
		w = s.controller.Workload.LikePod(s.modelSpec())
	} else {
		template := corev1.PodTemplateSpec{Spec: *s.modelSpec()}
		template.Labels = s.model.Template.Labels
		if s.model.IsMirror() {
			template.Spec.NodeName = s.model.Node
		}
		w = workload.New(s.Workload, template)
	}
	w.Namespace = s.Namespace
	w.Owner = s.Workload
	w.OwnPods = sets.New[string]()
	for _, pod := range s.changing {
		w.OwnPods.Insert(pod.Ref.Name)
	}
	switch {
	case s.controller == nil || s.Kind() == kindCronJob:
		w.Replicas = len(s.changing)
	case s.advice.BaselinePods != nil:
		w.Replicas = len(s.changing)
		w.OnePerNode = false
		w.Strategy = &kinds.Strategy{MaxUnavailable: intstr.FromInt32(1)}
		w.Ordinals = nil
	}
	return w
}

// resized returns the workload with the advised sizes, as the API server would create its pods.
func (s *subject) resized(containers []Container) workload.Workload {
	spec := s.modelSpec().DeepCopy()
	for i := range containers {
		resources := &containerNamed(spec, containers[i].Name).Resources
		changed := containers[i].changedResources()
		maps.Copy(resources.Requests, changed.Requests)
		maps.Copy(resources.Limits, changed.Limits)
	}
	w := s.workload().LikePod(spec)
	w.CompleteByModel(&s.Cluster.Objects)
	// The pod that runs shows which tolerations the API server adds.
	w.MayTolerate = nil
	return w
}

// candidates yields the wanted sizes, and then ever smaller parts of the change.
func (s *subject) candidates(yield func([]Container) bool) {
	type sizes struct{ cpu, memory int64 }
	var tried [][]sizes
	for _, withRaises := range []bool{true, false} {
		for extraSteps := range int64(maxCPUSizes + 1) {
			for _, withMemory := range []bool{true, false} {
				containers := slices.Clone(s.advice.Containers)
				var key []sizes
				changes := false
				for i := range containers {
					c := &containers[i]
					c.setCandidateSize(withRaises, withMemory, extraSteps)
					key = append(key, sizes{c.CPU.Advised, c.Memory.Advised})
					changes = changes || c.CPU.Changes() || c.Memory.Changes()
				}
				if !changes || slices.ContainsFunc(tried, func(old []sizes) bool { return slices.Equal(old, key) }) {
					continue
				}
				tried = append(tried, key)
				if !yield(containers) {
					return
				}
			}
		}
	}
}

// setCandidateSize moves the advised CPUs from the wanted size toward the current one. The last step reaches it.
func (c *Container) setCandidateSize(withRaises, withMemory bool, extraSteps int64) {
	for _, r := range c.resources {
		r.Advised = r.Wanted
		if !withRaises {
			r.Advised = min(r.Wanted, r.Holds)
		}
	}
	if !withMemory {
		c.Memory.Advised = c.Memory.Holds
	}
	if cpu := &c.CPU; c.Exclusive && cpu.Wanted < cpu.Holds {
		steps := (cpu.Holds - cpu.Wanted) / cpu.step
		// A long way is covered in larger strides.
		stride := roundUp(max(steps, 1), maxCPUSizes) / maxCPUSizes
		cpu.Advised = min(cpu.Wanted+extraSteps*stride*cpu.step, cpu.Holds)
	}
}

// check advises the first candidate to which nothing objects.
func (s *subject) check() (verdict Verdict, reason string) {
	var reported *objection
	before := s.placementsBefore()
	for containers := range s.candidates {
		t := &trial{subject: s, resized: s.resized(containers), before: before}
		against := t.objectionToPods()
		if against == nil {
			against = t.objectionToRollout()
		}
		if against == nil {
			s.adopt(t, containers, reported)
			return Resize, ""
		}
		// A stall is the objection that the user can do most about.
		if reported == nil || reported.stall == nil && against.stall != nil {
			reported = against
		}
		if against.verdict == Unknown {
			break
		}
	}
	s.advice.Stall = reported.stall
	return reported.verdict, reported.reason
}

func (t *trial) objectionToPods() *objection {
	w := t.resized
	if w.Forbidden != "" {
		return &objection{verdict: Blocked, reason: "the API server would refuse the pod: " + w.Forbidden}
	}
	pod := &corev1.Pod{Spec: *w.Spec().DeepCopy()}
	kubelet.SetDefaults(pod, t.configOf(t.model).Features())
	if class := pod.Status.QOSClass; class != t.model.QoS {
		return &objection{verdict: Blocked, reason: fmt.Sprintf("the pod would be %s, not %s", class, t.model.QoS)}
	}
	return t.replaceAll()
}

// objectionToRollout asks what fit would, of the few nodes that nearly always suffice.
func (t *trial) objectionToRollout() *objection {
	w := &t.resized
	result := t.index.Check(w, t.changes.Before())
	against := &objection{verdict: Blocked, reason: result.Unmet, stall: result.Workloads[0].Stall}
	switch {
	case result.Outcome == planner.Placed && result.NUMAOnly:
		return &objection{verdict: Unknown, reason: "a Node is missing, so its pods' requests cannot be added up"}
	case result.Outcome == planner.Placed:
		t.isRolloutUnproved = result.HasUnprovedRollout()
		for _, unchecked := range result.Unchecked {
			t.warnings = append(t.warnings, unchecked.Remark)
		}
		return nil
	case against.stall != nil && against.stall.Remedy != "":
		against.reason += ": " + against.stall.Remedy
	case result.Outcome == planner.NotKnown:
		against.verdict = Unknown
	}
	return against
}
