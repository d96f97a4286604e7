package rightsize

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

const (
	lackOfSnapshots = "a snapshot does not keep the pods' ages and OOM kills: add the Pods themselves to --from"
	lackOfSeries    = "Prometheus lacks container_cpu_usage_seconds_total or container_memory_working_set_bytes " +
		"for it, with the labels namespace, pod and container"
	mayNotBeListed = " may not be listed: ask for the ClusterRole numascout-viewer"
)

// Request is what advice is made from.
type Request struct {
	// Cluster must have the pods' templates.
	Cluster *planner.Cluster
	Objects *inputs.Objects
	// History is nil if no Prometheus was asked.
	History *inputs.History
	// Shape is the workload in whose pods the gain is counted. If it is nil, each workload counts its own.
	Shape           *workload.Workload
	HeadroomPercent int
	// MinData is the least time that a container's data must cover.
	MinData time.Duration
	Now     time.Time
}

// advisor is a request, and what its workloads share. It does not change once it is made.
type advisor struct {
	Request
	index *planner.Index
	// byCPUStep has the nodes that hand out only whole cores, by the CPUs of a core.
	byCPUStep map[int64][]*planner.Node
	ended     map[inputs.Key][]kubelet.PodName
}

func newAdvisor(request Request) *advisor {
	a := &advisor{Request: request, index: request.Cluster.NewIndex(), byCPUStep: map[int64][]*planner.Node{}}
	if request.History != nil {
		a.ended = endedPods(request.Cluster, request.History)
	}
	for _, node := range request.Cluster.Nodes {
		if step := node.Topology().CPUStep(); step > 1 {
			a.byCPUStep[step] = append(a.byCPUStep[step], node)
		}
	}
	return a
}

// subject is the work on one workload.
type subject struct {
	*advisor
	Target
	// Each of these may be nil.
	controller *inputs.Controller
	vpa        *inputs.VPA
	spd        *inputs.SPD

	// changing is the target's pods without the baseline ones. model is one of them, if there is any.
	changing []*cluster.Pod
	model    *cluster.Pod
	// noCut says why nothing may be made smaller.
	noCut  string
	advice Advice
	// Once the predictor has admitted a change, these are the new pod, and the node of each replacement. The
	// nodes' states are not kept, since they would fill the memory on a large cluster.
	newPod   *workload.Workload
	newNodes []*planner.Node
}

// Advise answers for each of the targets, as if it were the only one to change.
func Advise(request Request, targets []Target) Answer {
	a := newAdvisor(request)
	subjects := make([]*subject, len(targets))
	cluster.InParallel(len(targets), func(i int) {
		subjects[i] = a.newSubject(targets[i])
		subjects[i].advice.Verdict, subjects[i].advice.Reason = subjects[i].decide()
		subjects[i].warnOfAutoscaler()
	})
	slices.SortStableFunc(subjects, func(x, y *subject) int { return slices.Compare(y.rank(), x.rank()) })
	answer := Answer{HeadroomPercent: request.HeadroomPercent, Workloads: []Advice{}, Total: a.totalGain(subjects)}
	if request.Shape != nil {
		answer.Shape = cmp.Or(request.Shape.Name, "the given size")
	}
	for _, s := range subjects {
		answer.Workloads = append(answer.Workloads, s.advice)
	}
	return answer
}

func (s *subject) rank() []int64 {
	rank := []int64{int64(slices.Index([]Verdict{Unknown, Keep, Blocked, Resize}, s.advice.Verdict))}
	if s.advice.Change == nil {
		return rank
	}
	gain := s.advice.Change.Gain
	if s.Shape != nil {
		rank = append(rank, int64(gain.MorePods))
	}
	return append(rank, gain.ExclusiveCPUs, gain.MilliCPU, gain.Memory)
}

func (a *advisor) newSubject(t Target) *subject {
	s := &subject{advisor: a, Target: t, controller: a.Objects.Controllers[t.Key]}
	s.vpa = firstOf(a.Objects.VPAs, s.names())
	s.spd = firstOf(a.Objects.SPDs, s.names())
	s.advice = Advice{Key: t.Key, Containers: []Container{}}
	s.setBaselineAside()
	s.model = t.pods[0]
	if len(s.changing) > 0 {
		s.model = s.changing[0]
	}
	s.advice.Pods = len(s.changing)
	s.advice.QoS = s.model.QoS
	if s.model.Template != nil {
		s.listContainers()
	}
	return s
}

// names returns the workload and those above it, to any of which an autoscaler or a profile may point.
func (s *subject) names() []inputs.Key {
	owner := KeyOf(s.pods[0])
	keys := []inputs.Key{s.Key, owner}
	if s.controller != nil && s.controller.Owner != "" {
		keys = append(keys, inputs.Key{Namespace: s.Namespace, Workload: s.controller.Owner})
	}
	// Argo's Rollout names its ReplicaSets as a Deployment does.
	if parent, _ := cutLast(owner.Name()); owner.Kind() == kindReplicaSet {
		keys = append(keys, inputs.Key{Namespace: s.Namespace, Workload: "rollout/" + parent})
	}
	return keys
}

func firstOf[T any](objects map[inputs.Key]*T, keys []inputs.Key) (object *T) {
	for _, key := range keys {
		object = cmp.Or(object, objects[key])
	}
	return object
}

func (s *subject) isGuaranteed() bool { return s.model.QoS == corev1.PodQOSGuaranteed }

func (s *subject) modelSpec() *corev1.PodSpec { return s.model.HeldSpec() }

func (s *subject) containerSpec(name string) *corev1.Container {
	return containerNamed(s.modelSpec(), name)
}

func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for container := range kubelet.ContainersOf(spec) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

func (s *subject) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.advice.Notes, note) {
		s.advice.Notes = append(s.advice.Notes, note)
	}
}

// listContainers leaves out plain init containers, which run too briefly to be measured.
func (s *subject) listContainers() {
	for _, request := range s.requestOn(s.model, s.modelSpec()).Containers {
		if request.Init {
			continue
		}
		requests := s.containerSpec(request.Name).Resources.Requests
		container := Container{Name: request.Name, Sidecar: !request.App, Other: kubelet.AmountsOf(requests)}
		container.Exclusive = request.CPUs > 0 && slices.ContainsFunc(s.pods, s.mayHaveExclusiveCPUs)
		maps.DeleteFunc(container.Other, func(r kubelet.Resource, _ int64) bool {
			return !r.IsHugepages() && !r.IsExtended()
		})
		for name, r := range container.resources {
			r.Holds = amountOf(requests, name)
			r.Wanted = r.Holds
			r.Advised = r.Holds
		}
		s.advice.Containers = append(s.advice.Containers, container)
	}
}

func (s *subject) mayHaveExclusiveCPUs(pod *cluster.Pod) bool {
	return s.configOf(pod).CPUManager != kubelet.ManagerOff
}

func (s *subject) configOf(pod *cluster.Pod) kubelet.Config {
	return s.Cluster.Node(pod.Node).Topology().Config
}

// requestOn returns what the resource managers of the pod's node would give a pod of its class with the spec.
func (s *subject) requestOn(pod *cluster.Pod, spec *corev1.PodSpec) kubelet.PodRequest {
	api := &corev1.Pod{Spec: *spec, Status: corev1.PodStatus{QOSClass: pod.QoS}}
	return kubelet.PodFromAPI(api).Request(s.configOf(pod).Features())
}

func (s *subject) decide() (verdict Verdict, reason string) {
	measurements := s.measure()
	if cause := s.whatIsMissing(); cause != "" {
		return Unknown, cause
	}
	cause := cmp.Or(s.whatIsUnsettled(), s.readIndicators())
	if cause != "" {
		return Unknown, cause
	}
	if len(s.changing) == 0 {
		return Keep, "all of its pods are baseline pods of its ServiceProfileDescriptor"
	}
	if !slices.ContainsFunc(measurements, func(m measurement) bool { return m.tooLittle == "" }) {
		return Unknown, measurements[0].tooLittle
	}
	wantsChange := false
	for i := range s.advice.Containers {
		container := &s.advice.Containers[i]
		s.size(container, measurements[i])
		for _, r := range container.resources {
			wantsChange = wantsChange || r.Wanted != r.Holds
		}
	}
	if wantsChange {
		return s.check()
	}
	for i, m := range measurements {
		if m.tooLittle != "" && s.advice.Containers[i].Exclusive {
			return Unknown, fmt.Sprintf("container %q: %s", s.advice.Containers[i].Name, m.tooLittle)
		}
	}
	return Keep, cmp.Or(s.noCut, "there is nothing to change")
}
