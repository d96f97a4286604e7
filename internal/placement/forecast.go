package placement

import (
	"slices"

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
	// Leaves is set if the pod may end at any moment. It then does no harm if the kubelet refuses it.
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
	// soonest is the node if the pods in flight are admitted in the order given and nothing else happens.
	// latest is the node once every change is complete. Either is nil if it refuses a pod in flight.
	soonest, latest *admission.Node
	// settled is set if soonest is the only way in which the next pod can find the node.
	settled bool
}

// NewForecast takes the pods in flight in the order in which they were bound.
func NewForecast(published *admission.Node, changes []Change) *Forecast {
	f := &Forecast{published: published, changes: changes}
	var gone []kubelet.PodRef
	f.settled = true
	for _, change := range changes {
		f.settled = f.settled && change.Gone
		if change.Gone && change.Shape == nil {
			gone = append(gone, change.Pods...)
		}
	}
	switch {
	case !f.settled:
		f.soonest, f.latest = f.play(false), f.play(true)
	case gone != nil:
		f.soonest = published.Release(gone...)
	default:
		f.soonest = published
	}
	return f
}

// play goes through the changes in one likely order.
func (f *Forecast) play(complete bool) *admission.Node {
	var sim admission.Simulator
	node := f.published
	released := make([]bool, len(f.changes))
	release := func(index int) {
		if !released[index] {
			node, released[index] = node.Release(f.changes[index].Pods...), true
		}
	}
	for _, change := range f.changes {
		if complete && change.Starts && change.Shape == nil {
			node = node.Start(change.Pods...)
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
		if complete && change.Starts {
			node = node.Start(change.Pods...)
		}
	}
	for index, change := range f.changes {
		if change.Gone || complete && change.Leaves {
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
	switch {
	case !f.published.Manages(shape.pod):
		return &Decision{Outcome: Fits, Aligned: true}
	case f.soonest == nil:
		return deferred(earlierPodInDanger)
	}
	result := sim.Admit(f.soonest, shape.pod)
	outcome := outcomeOf(result.Decision)
	switch {
	case outcome == Fits && f.settled:
		return &Decision{Outcome: Fits, Aligned: result.IsAligned()}
	case outcome == Fits:
		return f.tryEveryOrder(sim, shape)
	case f.latest != nil && sim.Admit(f.latest, shape.pod).Outcome == admission.Admit:
		return deferred(dependsOnOrder)
	default:
		return &Decision{Outcome: outcome, node: f.soonest, shape: shape}
	}
}

func (f *Forecast) tryEveryOrder(sim *admission.Simulator, shape *Shape) *Decision {
	candidate := Change{
		// No pod has an empty namespace.
		Pods:   []kubelet.PodRef{{UID: "candidate"}},
		Shape:  shape,
		Starts: f.published.ChangesAtStart(shape.pod),
	}
	for index, change := range f.changes {
		if change.Gone {
			candidate.After = append(candidate.After, index)
		}
	}
	search := newOrderSearch(sim, append(slices.Clip(f.changes), candidate))
	switch {
	case search.allAdmitted(f.published):
		return &Decision{Outcome: Fits, Aligned: search.aligned}
	case search.moves > maxMoves:
		return deferred(tooManyOrders)
	default:
		return deferred(dependsOnOrder)
	}
}
