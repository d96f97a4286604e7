package placement

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// PlannedPod is a pod that is not bound, and that the scheduler means to put on a node.
type PlannedPod struct {
	Ref   kubelet.PodRef
	Shape *Shape
}

// Question asks whether one more pod may be bound to a node.
type Question struct {
	Shape *Shape
	// Members is the other pods of its gang that would be bound there with it.
	Members []PlannedPod
	// Nominees is the pods for which room must be left, with the most important first.
	Nominees []PlannedPod
	// HasWaited is set once the pod has waited for its neighbours as long as it may.
	HasWaited bool
	// Preempting asks instead whether there will be room once the terminating and the evicted pods have gone.
	Preempting bool
	Evicted    []kubelet.PodRef
}

// newcomers returns the pods that would be bound. The one that is asked about is the last.
func (q *Question) newcomers() []PlannedPod {
	// No real pod has an empty name.
	return append(slices.Clip(q.Members), PlannedPod{kubelet.PodRef{UID: "candidate"}, q.Shape})
}

// Decide says whether one more pod may be bound to the node.
func (f *Forecast) Decide(simulator *admission.Simulator, shape *Shape) *Decision {
	decision, _ := f.Answer(simulator, &Question{Shape: shape}, DecisionSteps)
	return decision
}

// Answer also returns how many of the allowed steps are left. If none are, more steps may give another decision.
func (f *Forecast) Answer(simulator *admission.Simulator, q *Question, allowed kubelet.Steps) (*Decision, kubelet.Steps) {
	w := &work{simulator, allowed}
	decision := f.answer(w, q)
	return decision, w.left
}

// Count is Decide without a search over orders. It returns nil unless counting proves that the pod fits.
func (f *Forecast) Count(simulator *admission.Simulator, shape *Shape) *Decision {
	if !f.published.Manages(shape.pod) {
		return &shape.aligned
	}
	return f.count(&work{simulator: simulator}, &Question{Shape: shape})
}

func (f *Forecast) answer(w *work, q *Question) *Decision {
	switch {
	case !f.published.Manages(q.Shape.pod):
		return &q.Shape.aligned
	case q.Preempting:
		return f.afterPreemption(w, q)
	}
	decision := f.decide(w, q)
	if decision.Outcome != Fits || len(q.Nominees) == 0 {
		return decision
	}
	likely := f.likely(w)
	if likely == nil || f.lacksHistory {
		return deferred(historyUnknown)
	}
	return cmp.Or(f.checkNominees(w, likely, q), decision)
}

func (f *Forecast) decide(w *work, q *Question) *Decision {
	if proved := f.count(w, q); proved != nil {
		return proved
	}
	if f.lacksHistory {
		return deferred(historyUnknown)
	}
	if q.HasWaited && !f.inFlight && !f.isSettled() {
		// An init container or a grace period can last for hours, so the pod now goes by how the node stands.
		present := newForecast(f.now(), nil).decide(w, q)
		if present.Outcome != NoRoom {
			return present
		}
	}
	likely := f.with(q.Members).likely(w)
	switch {
	case likely == nil && w.isSpent():
		return deferred(tooManyOrders)
	case likely == nil:
		return deferred(earlierPodInDanger)
	}
	result := w.admit(likely, q.Shape)
	switch outcome := outcomeOf(result.Decision); {
	case outcome == Fits:
		return f.checkOrders(w, q, result.IsAligned(), q.Shape.homeOn(likely, result))
	case outcome == Uncertain && f.inFlight:
		return deferred(f.whyOrderMayAdmit())
	case outcome == Uncertain:
		return uncertain(result)
	default:
		return cmp.Or(f.findRoomLater(w, q), &Decision{Outcome: NoRoom, node: likely, shape: q.Shape})
	}
}

// count returns nil unless counting proves that the pod fits. That takes the same time beside any number of
// pods that are starting or ending.
func (f *Forecast) count(w *work, q *Question) *Decision {
	if f.hasHomes(q) {
		return nil
	}
	pods := slices.Clip(f.arriving)
	for _, member := range q.Members {
		pods = append(pods, member.Shape.pod)
	}
	pods = append(pods, q.Shape.pod)
	if f.published.AdmitsInAnyOrder(pods) {
		return &q.Shape.aligned
	}
	if !f.published.AdmitsByTotals(pods) {
		return nil
	}
	// Only the score is still open, and that is worth little work.
	glance := &work{w.simulator, admission.QuickSteps}
	likely := f.with(q.Members).likely(glance)
	aligned := likely != nil && !f.lacksHistory && glance.admit(likely, q.Shape).IsAligned()
	w.left -= admission.QuickSteps - glance.left
	return fits(aligned, admission.Home{})
}

// checkOrders is for a pod that the likely order admits. That stands unless some other order refuses a pod, or moves
// one away from its DRA devices.
func (f *Forecast) checkOrders(w *work, q *Question, aligned bool, home admission.Home) *Decision {
	if len(q.Members) == 0 && f.isSettled() {
		return fits(aligned, home)
	}
	all := f.with(q.newcomers())
	search := newOrderSearch(w, all.changes)
	search.watched = q.Shape
	search.homes.matter = f.hasHomes(q)
	switch result := search.explore(all.tracked()); {
	case result == metRefusal:
		return deferred(f.whyOrderRefuses(q))
	case result == gaveUp && f.inFlight:
		return deferred(tooManyOrders)
	case result == gaveUp && all.someSampleRefuses(w):
		// With nothing in flight, waiting would not make the search any smaller.
		return deferred(f.whyOrderRefuses(q))
	case search.homes.move && (f.inFlight || len(q.Members) == 0):
		return deferred(homeMayMove)
	case search.homes.move:
		// A gang's members reach the kubelet in any order, however long they wait.
		return fits(aligned && search.aligned, admission.Home{IsUnclear: true})
	default:
		return fits(aligned && search.aligned, home)
	}
}

// someSampleRefuses plays a few orders of arrival, each at both extremes of the starts and ends.
func (f *Forecast) someSampleRefuses(w *work) bool {
	given := f.arrivals()
	smallFirst := slices.SortedStableFunc(slices.Values(given), func(a, b *change) int { return a.shape.compareSize(b.shape) })
	var played [][]*change
	for _, order := range [][]*change{given, reversed(given), smallFirst, reversed(smallFirst)} {
		isRepeat := slices.ContainsFunc(played, func(other []*change) bool {
			return slices.EqualFunc(order, other, func(a, b *change) bool { return a.shape == b.shape })
		})
		if isRepeat {
			continue
		}
		played = append(played, order)
		for _, early := range []bool{false, true} {
			if f.playInOrder(w, order, early) == nil && !w.isSpent() {
				return true
			}
		}
	}
	return false
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

// findRoomLater is for a pod that the likely order refuses. It returns nil if no change under way will let it in.
func (f *Forecast) findRoomLater(w *work, q *Question) *Decision {
	if f.isSettled() {
		return nil
	}
	outcomes := f.possibleOutcomes(w, q.HasWaited)
	if outcomes == nil {
		return deferred(tooManyOrders)
	}
	for _, node := range outcomes {
		if len(f.arriving) > 0 && q.outcomeOn(w, node) != NoRoom {
			return deferred(f.whyOrderMayAdmit())
		}
		switch q.outcomeOn(w, f.withAllReleases(w, node)) {
		case Fits:
			decision := deferred("will " + f.haveRoomLater())
			decision.isSureOfRoomLater = true
			return decision
		case Uncertain:
			return deferred("may " + f.haveRoomLater())
		}
	}
	return nil
}

// outcomeOn is for a node with nothing under way. It gives NoRoom once the steps are spent, since running out of them is
// no reason to wait.
func (q *Question) outcomeOn(w *work, node *admission.Node) Outcome {
	node = admitInOrder(w, node, q.Members)
	if node == nil || w.isSpent() {
		return NoRoom
	}
	result := w.admit(node, q.Shape)
	if ranOutOfSteps(result.Decision) {
		return NoRoom
	}
	return outcomeOf(result.Decision)
}

// admitInOrder returns nil if the node is nil, or refuses one of the pods.
func admitInOrder(w *work, node *admission.Node, pods []PlannedPod) *admission.Node {
	for _, pod := range pods {
		if node == nil || w.isSpent() {
			return nil
		}
		node = w.admit(node, pod.Shape).Apply(pod.Ref)
	}
	return node
}

// checkNominees returns nil if the pod leaves them their room. A nominee is checked again before it is bound, so it
// need not fit in every order. Demanding that would let two nominees keep each other waiting.
func (f *Forecast) checkNominees(w *work, node *admission.Node, q *Question) *Decision {
	taken := admitInOrder(w, node, q.newcomers())
	if taken != nil && admitInOrder(w, f.withoutLeavingPods(w, taken), q.Nominees) != nil {
		return nil
	}
	if admitInOrder(w, f.withoutLeavingPods(w, node), slices.Concat(q.Nominees, q.newcomers())) != nil {
		return deferred(nomineeGoesFirst)
	}
	return &Decision{Outcome: NoRoom, words: "node(s) " + roomIsForNominee}
}

// afterPreemption says NoRoom only if no way in which the pods in flight can be admitted leaves room. It says Deferred
// where that cannot be found out yet, since a victim must never be chosen for want of an answer.
func (f *Forecast) afterPreemption(w *work, q *Question) *Decision {
	outcomes := f.possibleOutcomes(w, q.HasWaited)
	if outcomes == nil {
		return deferred(tooManyOrders)
	}
	var refusal *Decision
	for _, node := range outcomes {
		node = w.release(f.withoutLeavingPods(w, node), admission.Release{Pods: q.Evicted})
		decision := newForecast(node, nil).answer(w, &Question{Shape: q.Shape, Members: q.Members, Nominees: q.Nominees})
		switch {
		case decision.Outcome == Fits || decision.cause == nomineeGoesFirst:
			return fits(decision.Aligned, decision.Home)
		case w.isSpent() && !decision.IsTooHard:
			return deferred(tooManyOrders)
		case decision.Outcome == Deferred:
			// The order of the gang's own members matters, and no waiting would change that.
			decision = &Decision{Outcome: NoRoom, words: decision.Reason()}
		}
		refusal = cmp.Or(refusal, decision)
	}
	return refusal
}
