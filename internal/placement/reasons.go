package placement

import (
	"cmp"
	"slices"
)

// This file has the words for a node on which a pod must wait. Each says what the pod waits for, and follows "3 node(s)".

const (
	earlierPodInDanger = "may refuse a pod that was bound there earlier, and take no other until that is known"
	earlierPodsDecide  = "have yet to admit earlier pods, whose order decides whether all fit"
	traceIsAwaited     = "have yet to report what a pod that came and went has left behind"
	gangOrderRefuses   = "would refuse a pod of the gang if its pods arrived in a certain order, which waiting does not change"
	gangOrderMayRefuse = "would refuse a pod of the gang if pods there arrived, started or ended in a certain order"
	tooManyOrders      = "have too many pods on their way to check every order, until their agent reports those"
	historyUnknown     = "have pods on their way whose place is not known until their agent reports it"
	homeMayMove        = "have pods starting or ending that could move a pod's CPUs away from its DRA devices"
	nomineeGoesFirst   = "must first admit a nominated pod of at least the same priority"
	roomIsForNominee   = "keep their room for a nominated pod of at least the same priority"
)

// whyOrderRefuses is for a pod that the likely order admits, and that another order does not.
func (f *Forecast) whyOrderRefuses(q *Question) string {
	switch ending := f.whatEnds(); {
	case f.awaitsAdmission():
		return earlierPodsDecide
	case len(q.Members) > 0 && f.isSettled():
		return gangOrderRefuses
	case len(q.Members) > 0:
		return gangOrderMayRefuse
	case ending != "":
		return "have room now, but may refuse the pod if " + ending + " end just then, so it waits up to 30s"
	default:
		return traceIsAwaited
	}
}

// whyOrderMayAdmit is for a pod that the likely order does not admit, and that another order may.
func (f *Forecast) whyOrderMayAdmit() string {
	switch {
	case f.awaitsAdmission():
		return earlierPodsDecide
	case f.inFlight:
		// The pods in flight are all terminating.
		return "may " + f.haveRoomLater()
	default:
		return traceIsAwaited
	}
}

// haveRoomLater follows "will" or "may".
func (f *Forecast) haveRoomLater() string {
	return "have room once " + cmp.Or(f.whatEnds(), "other pods") + " have ended"
}

func (f *Forecast) awaitsAdmission() bool {
	return slices.ContainsFunc(f.changes, func(c change) bool { return c.mustBeAdmitted() })
}

// whatEnds names what has yet to give back resources. It is empty if nothing has.
func (f *Forecast) whatEnds() string {
	var hasTerminating, hasInit bool
	for i := range f.changes {
		if c := &f.changes[i]; c.leftAt == notYet {
			hasTerminating = hasTerminating || c.leaves
			hasInit = hasInit || c.starts && c.startedAt == notYet
		}
	}
	switch {
	case hasTerminating && hasInit:
		return "terminating pods and init containers"
	case hasTerminating:
		return "terminating pods"
	case hasInit:
		return "init containers"
	default:
		return ""
	}
}
