package placement

import (
	"slices"
	"sync"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Forecast is a node together with the changes that are under way on it. It is safe for concurrent use.
type Forecast struct {
	published *admission.Node
	// changes has the pods that are yet to be admitted in the order in which they were bound.
	changes  []change
	arriving []*admission.Pod
	// inFlight is set if a pod that is bound has yet to be published. Waiting is then sure to bring news.
	inFlight bool
	// awaitsClaimant is set if one of those pods has DRA devices, which were chosen for where it will land.
	awaitsClaimant bool
	// lacksHistory is set if a pod in flight may have been steered by pods that nobody remembers.
	lacksHistory bool

	// tracked is published, ready for a search. now is published without the releases that are known to have
	// happened. Each is made at its first use.
	tracked, now func() *admission.Node
	// outcomes is nil until a search has found every way in which the pods in flight can be admitted.
	outcomes      []*admission.Node
	outcomesMutex sync.Mutex
}

func newForecast(published *admission.Node, changes []change) *Forecast {
	f := &Forecast{published: published, changes: changes}
	for i := range changes {
		if changes[i].shape != nil {
			f.arriving = append(f.arriving, changes[i].shape.pod)
			f.inFlight = f.inFlight || changes[i].isInFlight()
			f.awaitsClaimant = f.awaitsClaimant || changes[i].mustBeAdmitted() && changes[i].shape.claimantsOn(published) != nil
		}
	}
	f.tracked = sync.OnceValue(func() *admission.Node { return published.Track(f.podsOf(isPublished)) })
	f.now = sync.OnceValue(func() *admission.Node { return f.withKnownReleases(&work{}, published, 0, notYet) })
	return f
}

// HasPodsInFlight reports whether some pod that is bound has yet to be published.
func (f *Forecast) HasPodsInFlight() bool { return f.inFlight }

func isPublished(c *change) bool { return c.shape == nil }

func (f *Forecast) podsOf(matches func(*change) bool) (pods []kubelet.PodRef) {
	for i := range f.changes {
		if matches(&f.changes[i]) {
			pods = append(pods, f.changes[i].pods...)
		}
	}
	return pods
}

// withKnownReleases plays the starts and ends that were seen from one revision on, and before another.
func (f *Forecast) withKnownReleases(w *work, node *admission.Node, from, before Revision) *admission.Node {
	hasStarted := func(c *change) bool { return c.starts && from <= c.startedAt && c.startedAt < before }
	hasLeft := func(c *change) bool { return from <= c.leftAt && c.leftAt < before }
	node = w.release(node, admission.Release{Pods: f.podsOf(hasStarted), InitOnly: true})
	return w.release(node, admission.Release{Pods: f.podsOf(hasLeft)})
}

// withAllReleases plays every start and end that is expected.
func (f *Forecast) withAllReleases(w *work, node *admission.Node) *admission.Node {
	node = w.release(node, admission.Release{Pods: f.podsOf(func(c *change) bool { return c.starts }), InitOnly: true})
	return f.withoutLeavingPods(w, node)
}

func (f *Forecast) withoutLeavingPods(w *work, node *admission.Node) *admission.Node {
	return w.release(node, admission.Release{Pods: f.podsOf(func(c *change) bool { return c.leaves })})
}

// isSettled reports whether the next pod can find the node in only one way.
func (f *Forecast) isSettled() bool {
	return !slices.ContainsFunc(f.changes, func(c change) bool {
		isOpen := c.leaves || c.starts && c.startedAt == notYet
		return c.shape != nil || c.leftAt == notYet && isOpen
	})
}

// likely returns the node if the pods in flight are admitted in the order in which they were bound, and nothing starts
// or ends that has not been seen to. It returns nil if that order refuses one of them.
func (f *Forecast) likely(w *work) *admission.Node {
	if !f.inFlight {
		return f.now()
	}
	return f.playInOrder(w, f.arrivals(), false)
}

// unpublished returns the pods in flight, and those that came and went.
func (f *Forecast) unpublished() (pods []*change) {
	for i := range f.changes {
		if !isPublished(&f.changes[i]) {
			pods = append(pods, &f.changes[i])
		}
	}
	return pods
}

func (f *Forecast) arrivals() []*change {
	return slices.DeleteFunc(f.unpublished(), func(pod *change) bool { return !pod.isInFlight() })
}

// playInOrder plays each release at one extreme: as early as it can happen, or as late.
func (f *Forecast) playInOrder(w *work, arrivals []*change, early bool) *admission.Node {
	node := f.published
	var played Revision
	for _, pod := range arrivals {
		w.passOver(len(f.changes))
		if early {
			node = f.withAllReleases(w, node)
		} else if pod.boundAt > played {
			node, played = f.withKnownReleases(w, node, played, pod.boundAt), pod.boundAt
		}
		node = w.apply(node, pod)
		if node == nil {
			return nil
		}
	}
	return f.withKnownReleases(w, node, played, notYet)
}

// possibleOutcomes returns the ways in which the node can stand once its pods in flight have been admitted. It
// returns nil if they cannot all be found. A pod that has waited long enough need no longer allow for a trace, which
// the object would have shown by now.
func (f *Forecast) possibleOutcomes(w *work, hasWaited bool) []*admission.Node {
	if !f.inFlight {
		outcomes := []*admission.Node{f.now()}
		if gone := f.unpublished(); len(gone) > 0 && !hasWaited {
			if withTraces := f.playInOrder(w, gone, false); withTraces != nil {
				outcomes = append(outcomes, withTraces)
			}
		}
		return outcomes
	}
	f.outcomesMutex.Lock()
	defer f.outcomesMutex.Unlock()
	if f.outcomes != nil || f.lacksHistory {
		return f.outcomes
	}
	var outcomes []*admission.Node
	seen := map[string]bool{}
	search := newOrderSearch(w, f.changes)
	search.keep = func(node *admission.Node) {
		node = f.withKnownReleases(w, node, 0, notYet)
		if key := string(node.AppendKeyBelow(nil, nil)); !seen[key] {
			seen[key] = true
			outcomes = append(outcomes, node)
		}
	}
	if search.explore(f.tracked()) == playedAll {
		f.outcomes = outcomes
	}
	return f.outcomes
}

// with returns the forecast if the pods were bound now, all at once.
func (f *Forecast) with(pods []PlannedPod) *Forecast {
	if len(pods) == 0 {
		return f
	}
	changes := slices.Clip(f.changes)
	for _, pod := range pods {
		changes = append(changes, arrivalOn(f.published, pod.Ref, pod.Shape, notYet))
	}
	with := newForecast(f.published, changes)
	with.tracked = f.tracked
	return with
}
