package advice

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxMovesTried bounds the sets of pods for which the cluster is searched for another place.
const maxMovesTried = 6

// findRemedies fills in the changes that would get the workload's pod onto the node.
func findRemedies(e *fleet.Explanation, f *fleet.Fleet, node *fleet.Node, w fleet.Workload) {
	predictor := node.Predictor()
	if predictor.UnknownReason() != "" || predictor.PredictBound(w.Pod).Outcome != admission.Reject {
		return
	}
	var gone []kubelet.PodName
	gone, e.Moves = chooseMove(f, node, w)
	e.Remedies = predictor.RemediesWith(w.Pod, gone)
}

// chooseMove returns the pods of the lowest priority whose leaving makes room, and where they would go. If no
// such pods have anywhere to go, it returns those that would be missed least, and no destinations.
func chooseMove(f *fleet.Fleet, node *fleet.Node, w fleet.Workload) ([]kubelet.PodName, []fleet.PodLocation) {
	byName := map[kubelet.PodName]*fleet.Pod{}
	var priorities []int32
	for i := range node.Pods {
		if pod := &node.Pods[i]; pod.Active() {
			byName[pod.Ref.PodName] = pod
			priorities = append(priorities, pod.Priority())
		}
	}
	slices.Sort(priorities)
	if len(priorities) == 0 {
		priorities = []int32{0}
	}
	var tried [][]kubelet.PodName
	for _, highest := range slices.Compact(priorities) {
		mayMove := func(name kubelet.PodName) bool {
			pod := byName[name]
			// Another replica would only take the place of the one that is missing.
			return pod == nil || pod.Priority() <= highest && !w.Replaces(pod) && f.MayEvict(pod)
		}
		for names := range node.Predictor().WaysToMakeRoom(w.Pod, mayMove) {
			pods := podsNamed(byName, names)
			isNew := !slices.ContainsFunc(tried, func(old []kubelet.PodName) bool { return slices.Equal(old, names) })
			if !isNew || !f.MayEvict(pods...) {
				continue
			}
			if len(tried) == maxMovesTried {
				return tried[0], nil
			}
			tried = append(tried, names)
			destinations := destinationsOf(f, node, pods, w)
			if len(destinations) == len(names) {
				return names, destinations
			}
		}
	}
	if tried == nil {
		return nil, nil
	}
	return tried[0], nil
}

// podsNamed leaves out the holders whose pods could not be read.
func podsNamed(byName map[kubelet.PodName]*fleet.Pod, names []kubelet.PodName) (pods []*fleet.Pod) {
	for _, name := range names {
		if byName[name] != nil {
			pods = append(pods, byName[name])
		}
	}
	return pods
}

// destinationsOf finds room for the pods once the workload's pod has taken their place on the node.
func destinationsOf(f *fleet.Fleet, node *fleet.Node, pods []*fleet.Pod, w fleet.Workload) (to []fleet.PodLocation) {
	vacated := node.Without(func(pod *fleet.Pod) bool { return slices.Contains(pods, pod) })
	// No real pod has an empty name.
	state, _ := new(admission.Simulator).Offer(vacated.Predictor(), w.Pod, kubelet.PodRef{UID: "advised"})
	changed := *f
	changed.Displaced = pods
	changed.Nodes = slices.Clone(f.Nodes)
	// If the scheduler would not send the pod there as things are, the node takes none of the others either.
	changed.Nodes[slices.Index(f.Nodes, node)] = vacated.With(cmp.Or(state, vacated.Predictor().Cordoned()))
	_, moves := plan.Resettle(&changed)
	for _, move := range moves {
		if move.To != "" {
			to = append(to, fleet.PodLocation{Pod: move.Pod, Node: move.To, NUMA: kubelet.NewIDSet(move.NUMA...)})
		}
	}
	return to
}
