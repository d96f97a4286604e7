package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file answers for a caller that plans ahead, and that does not run the stock scheduler's filters itself.

// Candidate is a pod that is to be placed.
type Candidate struct {
	*admission.Pod
	// IfTolerated is nil, or the pod with the tolerations that the API server may add to it.
	IfTolerated *admission.Pod
	Shape       *Shape
	// Waits is set for a pod of numascout's scheduler.
	Waits bool
}

// Outlook is a node as further pods will find it, once what is under way on it has happened. It never changes.
type Outlook struct {
	// states has every way in which the node may then stand. The first is the likeliest.
	states []*admission.Node
	// unsettled says why states may lack some of those ways.
	unsettled string
	// node is nil once a pod has been planned. Until then its forecast also has a say, as it has in the scheduler.
	node *State
	// sound is the forecast without the doomed pods, if there are any.
	sound  *Forecast
	doomed []kubelet.PodRef
	// caveat is a warning that stands beside each verdict.
	caveat string
	// pods has the active pods that were there before any was planned.
	pods []admission.BoundPod
	// unstarted has the planned pods that will give memory back as they start.
	unstarted []kubelet.PodRef
}

const dependsOnNeighbours = "the answer depends on the order in which pods that are bound there start or end"

// Outlook takes the node's active pods, of any QoS class.
func (n *State) Outlook(pods []admission.BoundPod) *Outlook {
	o := &Outlook{node: n, pods: pods, caveat: n.Caveat}
	switch {
	case n.forecast == nil:
		o.states = []*admission.Node{n.published.WithUnknownManagers(n.Distrust)}
	case n.forecast.isSettled():
		o.states = []*admission.Node{n.forecast.now()}
	default:
		o.playChanges(n.forecast)
	}
	// A doomed pod will hold nothing.
	if o.doomed != nil {
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod admission.BoundPod) bool { return o.IsDoomed(pod.Pod) })
	}
	for i, state := range o.states {
		o.states[i] = state.WithPods(pods)
	}
	return o
}

func (o *Outlook) playChanges(f *Forecast) {
	w := &work{&admission.Simulator{}, DecisionSteps}
	likely := f.now()
	for _, pod := range f.arrivals() {
		result := w.admit(likely, pod.shape)
		next := result.ApplyAnyway(pod.pods[0])
		switch {
		case result.Outcome == admission.Reject && !pod.leaves:
			o.doomed = append(o.doomed, pod.pods[0])
		case next == nil:
			const unpredictable = "a pod that is bound there cannot be predicted: "
			o.states = []*admission.Node{likely.WithUnknownManagers(unpredictable + result.Verdict().Explanation)}
			return
		default:
			likely = next
		}
	}
	if o.doomed != nil {
		f = f.without(o.IsDoomed, f.published)
		o.sound = f
	}
	outcomes := f.possibleOutcomes(w, false)
	if outcomes == nil {
		o.unsettled = dependsOnNeighbours
	}
	seen := map[string]bool{}
	for _, outcome := range append([]*admission.Node{likely}, outcomes...) {
		for _, state := range []*admission.Node{outcome, f.withAllReleases(w, outcome)} {
			if key := string(state.AppendKey(nil, nil)); !seen[key] {
				seen[key] = true
				o.states = append(o.states, state)
			}
		}
	}
}

// without returns the forecast on a node that some pods have left.
func (f *Forecast) without(leaves func(kubelet.PodName) bool, published *admission.Node) *Forecast {
	var changes []change
	for _, c := range f.changes {
		c.pods = slices.DeleteFunc(slices.Clone(c.pods), func(pod kubelet.PodRef) bool { return leaves(pod.PodName) })
		if len(c.pods) > 0 {
			changes = append(changes, c)
		}
	}
	return newForecast(published, changes)
}

// Likely returns the node if its pods in flight are admitted in the order of their binding, and no pod ends.
func (o *Outlook) Likely() *admission.Node { return o.states[0] }

// IsDoomed reports whether the pod is bound to the node, and the kubelet is about to reject it.
func (o *Outlook) IsDoomed(pod kubelet.PodName) bool {
	return slices.ContainsFunc(o.doomed, func(doomed kubelet.PodRef) bool { return doomed.PodName == pod })
}

// Without returns the outlook once the pods have ended. What is under way for the other pods still is.
func (o *Outlook) Without(names []kubelet.PodName) *Outlook {
	if o.node == nil {
		return o.withEachState(func(state *admission.Node) *admission.Node { return state.Without(names) })
	}
	leaving := sets.New(names...)
	node := *o.node
	if node.forecast != nil {
		node.published = node.published.Without(names)
		node.forecast = node.forecast.without(leaving.Has, node.published)
	}
	leaves := func(pod admission.BoundPod) bool { return leaving.Has(pod.Pod) }
	return node.Outlook(slices.DeleteFunc(slices.Clone(o.pods), leaves))
}

// Cordoned returns the outlook with the mark and the taint of a cordon.
func (o *Outlook) Cordoned() *Outlook { return o.withEachState((*admission.Node).Cordoned) }

// Started returns the outlook once the planned pods' init containers have ended.
func (o *Outlook) Started() *Outlook {
	if o.unstarted == nil {
		return o
	}
	next := o.withEachState(func(state *admission.Node) *admission.Node { return state.Start(o.unstarted...) })
	next.unstarted = nil
	return next
}

func (o *Outlook) withEachState(change func(*admission.Node) *admission.Node) *Outlook {
	next := &Outlook{caveat: o.caveat, unsettled: o.unsettled, doomed: o.doomed, unstarted: o.unstarted}
	for _, state := range o.states {
		next.states = append(next.states, change(state))
	}
	return next
}

func (o *Outlook) hasChangesUnderWay() bool {
	return o.node != nil && o.node.forecast != nil && !o.node.forecast.isSettled()
}

// ask returns the scheduler's own decision on the next pod, or nil where the states say all that there is to say.
func (o *Outlook) ask(sim *admission.Simulator, c *Candidate) *Decision {
	if !o.hasChangesUnderWay() {
		return nil
	}
	forecast := o.node.forecast
	// Only our scheduler waits for a doomed pod to go. Another pod would find it gone, or be no worse off.
	if !c.Waits {
		forecast = cmp.Or(o.sound, forecast)
	}
	return forecast.Decide(sim, c.Shape)
}

// doubtAbout says why even a verdict on which all the states agree does not hold, or is empty.
func (o *Outlook) doubtAbout(sim *admission.Simulator, c *Candidate) string {
	if o.unsettled == "" && !o.hasChangesUnderWay() {
		return ""
	}
	likely := o.Likely()
	if !likely.CanPlay(c.Pod) || likely.UnknownReason() != "" || !likely.Manages(c.Pod) || !likely.PassesAllButManagers(c.Pod) {
		return ""
	}
	decision := o.ask(sim, c)
	switch {
	case decision == nil:
		return o.unsettled
	case decision.isSureOfRoomLater:
		return "it has room only once pods there have started or ended"
	case decision.Outcome == Deferred && decision.cause != homeMayMove:
		return dependsOnNeighbours
	default:
		return ""
	}
}

// mayBeTolerated reports whether only a toleration that the API server may add would let the pod in.
func (o *Outlook) mayBeTolerated(c *Candidate) bool {
	return c.IfTolerated != nil && !o.Likely().IsToleratedBy(c.Pod) && o.Likely().IsToleratedBy(c.IfTolerated)
}

const dependsOnToleration = "it has a taint that is named after a resource of the pod, " +
	"which some API servers make the pod tolerate"

// Room counts the copies of the pod that the node is sure to take, up to the limit.
func (o *Outlook) Room(sim *admission.Simulator, c *Candidate, limit int) admission.Capacity {
	if o.mayBeTolerated(c) {
		room := o.Room(sim, &Candidate{Pod: c.IfTolerated, Shape: c.Shape, Waits: c.Waits}, 1)
		if room.Outcome == admission.Reject {
			return room
		}
		return admission.UnknownCapacity(dependsOnToleration)
	}
	if doubt := o.doubtAbout(sim, c); doubt != "" {
		return admission.UnknownCapacity(doubt)
	}
	room := sim.Capacity(o.Likely(), c.Pod, limit)
	for _, state := range o.states[1:] {
		other := sim.Capacity(state, c.Pod, limit)
		switch {
		case other.Outcome != room.Outcome:
			return admission.UnknownCapacity(dependsOnNeighbours)
		case other.Replicas != room.Replicas || other.AtLeast && !room.AtLeast:
			room.Replicas = min(room.Replicas, other.Replicas)
			room.AtLeast, room.AtLeastBecause = true, dependsOnNeighbours
		}
	}
	if o.unsettled != "" && room.Replicas > 0 && limit > 1 && o.Likely().Manages(c.Pod) {
		// The scheduler's decision covers one pod.
		room.Replicas = 1
		room.AtLeast, room.AtLeastBecause = true, o.unsettled
	}
	if o.caveat != "" {
		room.Warnings = append(room.Warnings, o.caveat)
	}
	return room
}

// Most returns a number of copies of the pod, up to the limit, that the node cannot exceed. isAlone says that no
// other pod comes or goes meanwhile, which allows a lower number.
func (o *Outlook) Most(sim *admission.Simulator, c *Candidate, limit int, isAlone bool) (most int) {
	pod := cmp.Or(c.IfTolerated, c.Pod)
	if o.unsettled != "" {
		return sim.MostCopies(o.Likely().WithUnknownManagers(o.unsettled), pod, limit)
	}
	for _, state := range o.states {
		copies := sim.MostCopies(state, pod, limit)
		if isAlone && len(o.states) == 1 && copies > 0 && state.IsSteerable(pod) {
			copies = mostInARow(sim, state, pod, copies)
		}
		most = max(most, copies)
	}
	return most
}

// mostInARow counts copies that all come before any has started, and copies that each start before the next comes.
func mostInARow(sim *admission.Simulator, state *admission.Node, pod *admission.Pod, limit int) int {
	together := sim.Capacity(state, pod, limit)
	if together.Outcome == admission.Unknown || together.AtLeast {
		return limit
	}
	if !state.ChangesAtStart(pod) {
		return together.Replicas
	}
	for copies := range limit {
		ref := kubelet.PodRef{UID: strconv.Itoa(copies)}
		next, outcome := sim.Offer(state, pod, ref)
		if outcome == admission.Reject {
			return max(copies, together.Replicas)
		}
		if next == nil {
			break
		}
		state = next.Start(ref)
	}
	return limit
}

// Admit returns the outlook once the node has admitted the pod, or nil unless it is sure to. The simulator then
// holds the likeliest admission. doubt is empty for an admission and for a sure rejection.
func (o *Outlook) Admit(sim *admission.Simulator, c *Candidate, as kubelet.PodRef) (next *Outlook, doubt string) {
	if o.mayBeTolerated(c) {
		if room := o.Room(sim, c, 1); room.Outcome == admission.Unknown {
			return nil, room.Explanation
		}
		return nil, ""
	}
	if doubt := o.doubtAbout(sim, c); doubt != "" {
		return nil, doubt
	}
	states := make([]*admission.Node, len(o.states))
	rejections := 0
	for i, state := range slices.Backward(o.states) {
		var outcome admission.Outcome
		states[i], outcome = sim.Offer(state, c.Pod, as)
		if outcome == admission.Unknown {
			return nil, sim.WhyOfferIsUnknown(state, c.Pod)
		}
		if outcome == admission.Reject {
			rejections++
		}
	}
	switch {
	case rejections == 0:
		next = &Outlook{states: states, caveat: o.caveat, unsettled: o.unsettled, doomed: o.doomed, unstarted: o.unstarted}
		if o.Likely().ChangesAtStart(c.Pod) {
			next.unstarted = append(slices.Clip(o.unstarted), as)
		}
		return next, ""
	case rejections < len(states):
		return nil, dependsOnNeighbours
	case o.unstarted == nil:
		return nil, ""
	}
	if later, doubt := o.Started().Admit(sim, c, as); later == nil {
		return nil, doubt
	}
	return nil, "the answer depends on whether other new pods have ended their init containers by then"
}

// AppendKey appends bytes that compare two outlooks of one node. If they are equal, so is every later admission.
func (o *Outlook) AppendKey(key []byte) []byte {
	for _, state := range o.states {
		key = state.AppendKey(key, o.unstarted)
	}
	return key
}

// Identity is equal for outlooks of any two nodes that have the same room for the pod, given that they differ in
// nothing that the stock scheduler's filters look at but their totals. It is empty if something is under way.
func (o *Outlook) Identity(c *Candidate) string {
	if o.node == nil || o.node.forecast == nil || o.hasChangesUnderWay() {
		return ""
	}
	key := o.Likely().AppendIdentity(nil, nil)
	return string(fmt.Append(key, o.Likely().RoomByTotals(c.Pod), o.node.Drifted, o.caveat, o.Likely().PassesAllButManagers(c.Pod)))
}
