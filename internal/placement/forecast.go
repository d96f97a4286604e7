package placement

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Change is something that the kubelet has done or will do, and that the node's object does not show.
type Change struct {
	// Pods has one pod, or several published ones that leave together.
	Pods []kubelet.PodRef
	// Shape is set for a pod that the kubelet has yet to admit, and nil for published pods.
	Shape *Shape
	// Starts is set if the pod may yet return its init containers' memory.
	Starts bool
	// Leaves is set if the pod may end at any moment. The kubelet may then refuse it, or never see it.
	Leaves bool
	// Gone is set, with Leaves, if the pod ends before the kubelet sees any pod that is bound from now on.
	Gone bool
	// After has the indexes of the changes whose pods end before the kubelet sees this one.
	After []int
}

func (c *Change) mustBeAdmitted() bool { return c.Shape != nil && !c.Leaves }

// Forecast is a node together with the changes that are under way on it. It is safe for concurrent use.
type Forecast struct {
	published *admission.Node
	changes   []Change
	// arriving has the pod of each change that the kubelet has yet to admit.
	arriving []*admission.Pod
	// likely is the node if the pods in flight are admitted in the order given, and only the pods that are
	// gone have left. It is nil if that order refuses a pod in flight. It is played at its first use.
	likely     *admission.Node
	playLikely sync.Once
	// settled is set if likely is the only way in which the next pod can find the node.
	settled bool
	// crowded is set once a search has given up. A search for another shape would most likely do the same,
	// so none is made.
	crowded atomic.Bool
}

// newForecast takes the pods in flight in the order in which they were bound.
func newForecast(published *admission.Node, changes []Change) *Forecast {
	f := &Forecast{published: published, changes: changes}
	f.settled = !slices.ContainsFunc(changes, func(change Change) bool { return !change.Gone || change.Shape != nil })
	for _, change := range changes {
		if change.Shape != nil {
			f.arriving = append(f.arriving, change.Shape.pod)
		}
	}
	return f
}

func (f *Forecast) likelyNode(sim *admission.Simulator) *admission.Node {
	f.playLikely.Do(func() {
		switch {
		case len(f.changes) == 0:
			f.likely = f.published
		case f.settled:
			var gone []kubelet.PodRef
			for _, change := range f.changes {
				gone = append(gone, change.Pods...)
			}
			f.likely = f.published.Release(gone...)
		default:
			f.likely = f.playInOrder(sim)
		}
	})
	return f.likely
}

func (f *Forecast) playInOrder(sim *admission.Simulator) *admission.Node {
	node := f.published
	released := make([]bool, len(f.changes))
	release := func(index int) {
		if !released[index] {
			node, released[index] = node.Release(f.changes[index].Pods...), true
		}
	}
	for _, change := range f.changes {
		if !change.mustBeAdmitted() {
			continue
		}
		for _, index := range change.After {
			release(index)
		}
		node = sim.Admit(node, change.Shape.pod).Apply(change.Pods[0])
		if node == nil {
			return nil
		}
	}
	for index, change := range f.changes {
		if change.Gone {
			release(index)
		}
	}
	return node
}

// The causes of Deferred.
const (
	earlierPodInDanger = "may refuse a pod that was sent there earlier"
	dependsOnOrder     = "would admit the pod only if other pods there start or end in a certain order"
	tooManyOrders      = "have too many pods starting or ending to check every order"
)

// Decide says whether one more pod may be bound to the node.
func (f *Forecast) Decide(sim *admission.Simulator, shape *Shape) *Decision {
	if !f.published.Manages(shape.pod) || f.published.AdmitsInAnyOrder(append(slices.Clip(f.arriving), shape.pod)) {
		return shape.fits(true)
	}
	likely := f.likelyNode(sim)
	if likely == nil {
		return deferred(earlierPodInDanger)
	}
	result := sim.Admit(likely, shape.pod)
	outcome := outcomeOf(result.Decision)
	switch {
	case outcome == Fits && f.settled:
		return shape.fits(result.IsAligned())
	case f.settled || outcome == Untrusted:
		return &Decision{Outcome: outcome, node: likely, shape: shape}
	case f.crowded.Load():
		return deferred(tooManyOrders)
	}
	// The likely order gives one answer, which stands unless some other order gives the opposite.
	search := newOrderSearch(sim, f.withCandidate(shape), outcome == Fits)
	if search.mustGiveUp() {
		return deferred(tooManyOrders)
	}
	found := search.find(f.published)
	switch {
	case search.gaveUp:
		f.crowded.Store(true)
		return deferred(tooManyOrders)
	case found:
		return deferred(dependsOnOrder)
	case outcome == Fits:
		return shape.fits(search.aligned)
	default:
		return &Decision{Outcome: NoRoom, node: likely, shape: shape}
	}
}

func (f *Forecast) withCandidate(shape *Shape) []Change {
	candidate := Change{
		// No real pod has an empty name.
		Pods:   []kubelet.PodRef{{UID: "candidate"}},
		Shape:  shape,
		Starts: f.published.ChangesAtStart(shape.pod),
	}
	for index, change := range f.changes {
		if change.Gone {
			candidate.After = append(candidate.After, index)
		}
	}
	return append(slices.Clip(f.changes), candidate)
}
