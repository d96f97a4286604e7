package rightsize

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/fleet/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

// maxCPUSizes bounds the sizes that are tried between the wanted CPUs and the present ones.
const maxCPUSizes = 16

// objection is why a change is not advised.
type objection struct {
	verdict Verdict
	reason  string
	stall   *plan.Stall
}

// workload returns the present pods as a workload. The containers are those of a running pod, since webhooks may
// have added some, or devices to them, that the template lacks.
func (s *subject) workload() fleet.Workload {
	var w fleet.Workload
	if s.controller != nil {
		w = s.controller.Workload.WithContainersOf(s.modelSpec())
	} else {
		template := corev1.PodTemplateSpec{Spec: *s.modelSpec()}
		template.Labels = s.model.Template().Labels
		if isStatic(s.model) {
			template.Spec.NodeName = s.model.Node
		}
		w = fleet.WorkloadOf(s.Workload, template)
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
		w.Rolling = &fleet.RollingUpdate{MaxUnavailable: 1}
	}
	return w
}

// resized returns the workload with the advised sizes, as the API server would create its pods.
func (s *subject) resized(containers []Container) fleet.Workload {
	spec := s.modelSpec().DeepCopy()
	for i := range containers {
		resources := &containerNamed(spec, containers[i].Name).Resources
		changed := containers[i].changedResources()
		maps.Copy(resources.Requests, changed.Requests)
		maps.Copy(resources.Limits, changed.Limits)
	}
	w, _ := s.Fleet.AsCreated(s.workload().WithContainersOf(spec))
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
					c.adviseAPart(withRaises, withMemory, extraSteps)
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

// adviseAPart gives back some steps of a cut in exclusive CPUs. The last step gives back all of it.
func (c *Container) adviseAPart(withRaises, withMemory bool, extraSteps int64) {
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
	var first *objection
	before := s.placementsBefore()
	for containers := range s.candidates {
		t := &trial{subject: s, resized: s.resized(containers), before: before}
		against := t.objection()
		if against == nil {
			s.adopt(t, containers, first)
			return Resize, ""
		}
		first = cmp.Or(first, against)
		// If a cut cannot be rolled out, a smaller cut cannot either.
		if against.verdict == Unknown || against.stall != nil && !raises(containers) {
			first = cmp.Or(stalled(against), first)
			break
		}
	}
	s.advice.Stall = first.stall
	return first.verdict, first.reason
}

// stalled returns the objection if it is about the rollout, which the user can remedy.
func stalled(against *objection) *objection {
	if against.stall == nil {
		return nil
	}
	return against
}

func raises(containers []Container) bool {
	return slices.ContainsFunc(containers, func(c Container) bool {
		return c.CPU.Advised > c.CPU.Holds || c.Memory.Advised > c.Memory.Holds
	})
}

func (t *trial) objection() *objection {
	w := t.resized
	if w.Forbidden != "" {
		return &objection{verdict: Blocked, reason: "the API server would refuse the pod: " + w.Forbidden}
	}
	pod := &corev1.Pod{Spec: *w.Spec().DeepCopy()}
	kubelet.SetDefaults(pod, t.configOf(t.model).Features())
	if class := pod.Status.QOSClass; class != t.model.QoS {
		return &objection{verdict: Blocked, reason: fmt.Sprintf("the pod would be %s, not %s", class, t.model.QoS)}
	}
	if against := t.replaceAll(); against != nil {
		return against
	}
	return t.objectionToRollout()
}

// objectionToRollout asks what fit would. It first tries the few nodes that nearly always suffice.
func (t *trial) objectionToRollout() *objection {
	workloads := []fleet.Workload{t.resized}
	nodes := t.touchedNodes()
	if !t.resized.OnePerNode {
		nodes = append(nodes, t.spareFor(t.resized)...)
	}
	joint := plan.Gate(t.around(nodes, t.resized), workloads)
	if joint.Outcome != plan.Placed && !t.resized.OnePerNode && len(t.Fleet.Nodes) > spareNodes {
		joint = plan.Gate(t.Fleet, workloads)
	}
	against := &objection{verdict: Blocked, reason: joint.Unmet, stall: joint.Workloads[0].Stall}
	switch {
	case joint.Outcome == plan.Placed && joint.NUMAOnly:
		return &objection{verdict: Unknown, reason: "a Node is missing, so its pods' requests cannot be added up"}
	case joint.Outcome == plan.Placed:
		return nil
	case against.stall != nil && t.Kind() == kindStatefulSet:
		against.reason += fmt.Sprintf(": use the strategy OnDelete, and delete %d pods at a time",
			against.stall.MaxUnavailable)
	case against.stall != nil:
		against.reason += fmt.Sprintf(": set maxUnavailable: %d and maxSurge: 0 to let it through",
			against.stall.MaxUnavailable)
	case joint.Outcome == plan.PlanNotKnown:
		against.verdict = Unknown
	}
	return against
}

// adopt makes the trial the advice. passedOver is what kept the wanted sizes from being advised, or nil.
func (s *subject) adopt(t *trial, containers []Container, passedOver *objection) {
	s.trial = t
	s.advice.Containers = containers
	if passedOver != nil {
		s.note("the change is smaller than the usage calls for, since with all of it %s", passedOver.reason)
	}
	change := &Change{Gain: t.gain(), Aligned: t.isAligned, InPlace: t.inPlace()}
	change.Patches, change.How = s.patches(change.InPlace)
	s.advice.Change = change
	s.noteWhatMayInterfere(t)
}

func (s *subject) noteWhatMayInterfere(t *trial) {
	for _, remark := range slices.Concat(t.warnings, t.resized.Unchecked()) {
		s.note("%s", remark)
	}
	if s.vpa != nil && s.vpa.SetsRequests() {
		s.note("the VerticalPodAutoscaler %s will overwrite these sizes unless its updateMode is Off", s.vpa.Name)
	}
	if s.controller != nil && s.controller.Owner != "" {
		s.note("%s manages it, and may undo a patch: make the change there", s.controller.Owner)
	}
	if hpa := s.Objects.HPAs[s.Key]; hpa != nil {
		for _, container := range s.advice.Containers {
			for name, r := range container.resources {
				if r.Changes() && slices.Contains(hpa.ByUtilization, name) {
					s.note("the HorizontalPodAutoscaler %s scales by %s as a share of the request: change its target "+
						"too, or it will change the number of pods", hpa.Name, name)
				}
			}
		}
	}
	for _, node := range t.touchedNodes() {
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
func (t *trial) inPlace() InPlace {
	answer := InPlace{Possible: new(true)}
	var restarted []string
	for _, pod := range t.changing {
		r := resizing{guaranteed: t.isGuaranteed(), static: isStatic(pod)}
		for _, container := range t.advice.Containers {
			restarts := func(name corev1.ResourceName) bool {
				policy := inputs.ContainerResource{Container: container.Name, Resource: name}
				return slices.Contains(t.Objects.Pod(pod.Ref.PodName).Restarts, policy)
			}
			memory := container.Memory
			isLive := memory.Changes() && !restarts(corev1.ResourceMemory)
			r.changesCPU = r.changesCPU || container.CPU.Changes()
			r.changesMemory = r.changesMemory || memory.Changes()
			r.changesLiveMemory = r.changesLiveMemory || isLive
			r.lowersLiveMemoryLimit = r.lowersLiveMemoryLimit || isLive && memory.movesLimit && memory.Advised < memory.Holds
			for name, resource := range container.resources {
				if resource.Changes() && restarts(name) && !slices.Contains(restarted, container.Name) {
					restarted = append(restarted, container.Name)
				}
			}
		}
		here := inPlaceOn(t.configOf(pod), r)
		switch {
		case here.Possible == nil:
			answer = here
		case !here.IsPossible():
			return here
		}
	}
	if t.someMove {
		return notInPlace("the new size has no room on the node of every pod")
	}
	if answer.IsPossible() && restarted != nil {
		answer.Reason = "its resizePolicy restarts " + strings.Join(restarted, ", ")
	}
	return answer
}
