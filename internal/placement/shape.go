package placement

import (
	"cmp"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/numascout/numascout/kubelet/admission"
)

// Shape is a pod as far as the kubelet's resource managers look at it.
type Shape struct {
	key string
	// id is a short stand-in for key. Equal shapes can have different ids, which only costs work.
	id  uint64
	pod *admission.Pod
	// deviceUsers is nil for most pods.
	deviceUsers []deviceUser
	// aligned is the decision of every node on which the shape fits and is aligned.
	aligned Decision
}

// compareSize orders shapes by their CPUs, and then by their memory.
func (s *Shape) compareSize(other *Shape) int {
	own, others := s.pod.Footprint.Requests, other.pod.Footprint.Requests
	return cmp.Or(cmp.Compare(own.MilliCPU, others.MilliCPU), cmp.Compare(own.Memory, others.Memory))
}

// Key is equal for two pods with the same QoS class and resources, and the same containers in the same order, of
// which the same ones have claims.
func (s *Shape) Key() string { return s.key }

// ID is above 0, and no other Shape has it.
func (s *Shape) ID() uint64 { return s.id }

// Aligned returns the decision for which Decision.IsSimplyAligned is true.
func (s *Shape) Aligned() *Decision { return &s.aligned }

// Pod returns a pod of this shape.
func (s *Shape) Pod() *admission.Pod { return s.pod }

// maxShapes bounds the shapes that are remembered. A forgotten one is only slower.
const maxShapes = 1024

// Shapes gives pods of one shape the same *Shape. It is safe for concurrent use.
type Shapes struct {
	known  *lru.Cache
	lastID atomic.Uint64
}

// NewShapes returns an empty set.
func NewShapes() *Shapes { return &Shapes{known: lru.New(maxShapes)} }

// Of returns the shape of a pod as the API server stores it.
func (s *Shapes) Of(pod *corev1.Pod) *Shape {
	trimmed := &corev1.Pod{
		Spec: corev1.PodSpec{
			InitContainers: trimContainers(pod.Spec.InitContainers),
			Containers:     trimContainers(pod.Spec.Containers),
			Resources:      pod.Spec.Resources,
		},
		Status: corev1.PodStatus{QOSClass: pod.Status.QOSClass},
	}
	// The generated encoder sorts maps, and has no way to fail on these fields.
	encoded, _ := trimmed.Marshal()
	key := string(encoded)
	deviceUsers := deviceUsersOf(pod)
	for _, user := range deviceUsers {
		if user.hasClaim {
			key += "\x00" + user.name
		}
	}
	if known, found := s.known.Get(key); found {
		return known.(*Shape)
	}
	shape := &Shape{
		key:         key,
		id:          s.lastID.Add(1),
		pod:         admission.NewPod(trimmed),
		deviceUsers: deviceUsers,
		aligned:     Decision{Outcome: Fits, Aligned: true},
	}
	s.known.Add(key, shape)
	return shape
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		container := &containers[i]
		trimmed[i].Name = container.Name
		trimmed[i].RestartPolicy = container.RestartPolicy
		// Encoding a Quantity does not change it, so the lists can be shared.
		trimmed[i].Resources.Requests = container.Resources.Requests
		trimmed[i].Resources.Limits = container.Resources.Limits
	}
	return trimmed
}
