package cache

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement"
)

// In a large cluster, nearly every decision is that a node which has not changed takes a shape that it took before. The
// way to that decision through the node's name, record and view misses the processor's cache several times. This file
// finds it by the node's generation, without a lock, which halves the time that Filter takes in a burst.
//
// Only that one answer is kept here. A node that turns a pod away must note that under its record's mutex, so that its
// next change wakes the pod.

const (
	// alignedSlots is above the number of nodes in the largest cluster. Generations are handed out in sequence.
	alignedSlots = 1 << 14
	// shapeSlots is how many shapes a node remembers. Their IDs are handed out in sequence too.
	shapeSlots = 32
)

// alignedShapes is the shapes that fit one view of a node, and are aligned there.
type alignedShapes struct {
	node       *corev1.Node
	generation int64
	hasAgents  bool
	// isOutdated is set, under the record's mutex, when the record drops the view.
	isOutdated atomic.Bool
	ids        [shapeSlots]atomic.Uint64
}

// setView takes a record that is locked. The view is nil after a change.
func (r *nodeRecord) setView(v *view) {
	if r.view != nil && r.view.aligned != nil {
		r.view.aligned.isOutdated.Store(true)
	}
	r.view = v
}

// asksOnlyOfShape reports whether the answer would be the same for any new pod of the attempt's shape.
func (a *Attempt) asksOnlyOfShape(node Node, trial Trial) bool {
	isPlainTrial := !trial.Preempting && len(trial.Members)+len(trial.Nominees)+len(trial.Evicted) == 0
	return isPlainTrial && node.Generation > 0 && a.shape != nil && a.whole == nil && a.earlierUndecidedSince == 0 &&
		a.cluster.unconfirmed.Load() == 0
}

// isKnownAligned is false where the record has to be asked.
func (c *Cluster) isKnownAligned(node Node, shape *placement.Shape) bool {
	known := c.aligned[node.Generation%alignedSlots].Load()
	return known != nil && known.node == node.Object && known.generation == node.Generation &&
		known.ids[shape.ID()%shapeSlots].Load() == shape.ID() &&
		known.hasAgents == (c.agentPods.Load() > 0) && !known.isOutdated.Load()
}

// noteAligned takes the present view of a record that is locked. It passes over a view that time alone can outdate.
func (c *Cluster) noteAligned(v *view, node Node, shape *placement.Shape) {
	if !v.expires.IsZero() {
		return
	}
	if v.aligned == nil || v.aligned.generation != node.Generation {
		if v.aligned != nil {
			v.aligned.isOutdated.Store(true)
		}
		v.aligned = &alignedShapes{node: node.Object, generation: node.Generation, hasAgents: v.hasAgents}
	}
	v.aligned.ids[shape.ID()%shapeSlots].Store(shape.ID())
	c.aligned[node.Generation%alignedSlots].Store(v.aligned)
}
