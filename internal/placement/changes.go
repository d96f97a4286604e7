package placement

import (
	"math"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Revision orders what the scheduler's cache learns, even if the clock stands still. The first is 1.
type Revision uint64

// notYet is the revision of something that has not been seen to happen.
const notYet Revision = math.MaxUint64

// change is what the kubelet has done or may do to a pod, and the node's object does not show.
type change struct {
	// pods has one pod, or several published ones that leave together.
	pods []kubelet.PodRef
	// shape is nil for published pods. Any other pod has yet to be admitted, as far as the object shows.
	shape *Shape
	// starts is set if the pod may yet return its init containers' memory.
	starts bool
	// leaves is set if the pod may end at any moment. The kubelet may then refuse it, or never see it.
	leaves bool
	// lacksHistory is Pod.LacksHistory, for a pod that has a shape.
	lacksHistory bool
	// A pod that was seen to start or leave did so before the kubelet saw any pod that was bound later.
	boundAt, startedAt, leftAt Revision
}

// isInFlight reports whether the pod is bound, and is neither published nor known to have left.
func (c *change) isInFlight() bool { return c.shape != nil && c.leftAt == notYet }

func (c *change) mustBeAdmitted() bool { return c.shape != nil && !c.leaves }

// arrivalOn returns the change for a pod that is bound at that revision, or that would be bound now.
func arrivalOn(node *admission.Node, pod kubelet.PodRef, shape *Shape, boundAt Revision) change {
	return change{
		pods:      []kubelet.PodRef{pod},
		shape:     shape,
		starts:    node.ChangesAtStart(shape.pod),
		boundAt:   boundAt,
		startedAt: notYet,
		leftAt:    notYet,
	}
}
