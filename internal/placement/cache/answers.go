package cache

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file keeps a question from being answered twice, and bounds the work of one attempt over all of its nodes.

const (
	// maxDecisions bounds the decisions that are kept for one node.
	maxDecisions = 128
	// maxSharedDecisions allows one for each node of the largest cluster, should no two be equal.
	maxSharedDecisions = 1 << 13
)

const (
	// attemptSteps bounds the decisions that are not quick, over all the nodes of one attempt. Once a node has been
	// found, further ones are worth only optionalSteps.
	attemptSteps  = 2 * placement.DecisionSteps
	optionalSteps = 2 * placement.SearchSteps
	// leastSteps is what a decision may take once its attempt has no steps left. It is enough for a settled node.
	leastSteps = 3 * admission.PlaySteps
)

type cachedDecision struct {
	shape     *placement.Shape
	hasWaited bool
	decision  *placement.Decision
}

type sharedDecision struct {
	once     sync.Once
	decision *placement.Decision
}

// allowance counts the steps that one attempt has spent on decisions that were not quick.
type allowance struct {
	spent atomic.Int64
	// wasSlow is set once a decision has not been quick.
	wasSlow atomic.Bool
	// hasNode is set once some node has accepted the pod.
	hasNode atomic.Bool
	// hasGoodNode is set once no other node could give the pod a better score of ours.
	hasGoodNode atomic.Bool
	// isFirstAttempt is set for a pod that has not been waiting.
	isFirstAttempt bool
	// ranOut is set once a decision has been put off for want of steps.
	ranOut atomic.Bool
}

// noteAccepted writes a flag only once, since the nodes are filtered in parallel.
func (a *allowance) noteAccepted(decision *placement.Decision) {
	if a.hasGoodNode.Load() {
		return
	}
	a.hasNode.Store(true)
	// Whether the pod's DRA devices are in its home is not known here.
	if decision.Aligned && decision.Home.NUMA.IsEmpty() && !decision.Home.IsUnclear {
		a.hasGoodNode.Store(true)
	}
}

func (a *allowance) isSpent() bool {
	spent := kubelet.Steps(a.spent.Load())
	return spent >= attemptSteps || spent >= optionalSteps && a.hasNode.Load()
}

// isPlain reports whether the answer serves every pod of the shape.
func isPlain(q *placement.Question) bool { return !q.Preempting && len(q.Members)+len(q.Nominees) == 0 }

// answer takes a view of the record that has a forecast.
func (c *Cluster) answer(record *nodeRecord, v *view, q *placement.Question, steps *allowance) *placement.Decision {
	if isPlain(q) {
		for _, known := range v.decisions {
			if known.shape == q.Shape && known.hasWaited == q.HasWaited {
				return known.decision
			}
		}
	}
	decision := c.workOut(v.forecast, *q, steps)
	if decision == nil {
		steps.ranOut.Store(true)
		return placement.NewDecision(placement.Deferred, "node(s) will be checked in the next attempt, since this one ran out of time")
	}
	// Drift leaves the kubelet's accounts right, so it changes no verdict.
	if v.drifted && decision.Outcome == placement.Fits && record.published.Manages(q.Shape.Pod()) {
		decision = &placement.Decision{Outcome: placement.Fits, Drifted: true, Home: decision.Home}
	}
	if isPlain(q) {
		if len(v.decisions) >= maxDecisions {
			v.decisions = v.decisions[:0]
		}
		v.decisions = append(v.decisions, cachedDecision{q.Shape, q.HasWaited, decision})
	}
	c.decisions[decision.Outcome].Add(1)
	return decision
}

// workOut returns nil if the decision is not quick, and the attempt has no steps left for it.
func (c *Cluster) workOut(f *placement.Forecast, q placement.Question, steps *allowance) *placement.Decision {
	simulator := &admission.Simulator{}
	onlyPacks := steps.onlyPacks(f, &q)
	if onlyPacks && !c.hasSpareSteps() {
		return f.Count(simulator, q.Shape)
	}
	answer := func(allowed kubelet.Steps) (*placement.Decision, kubelet.Steps) {
		decision, left := f.Answer(simulator, &q, allowed)
		if onlyPacks {
			c.spareStepsUsed.Add(int64(allowed - left))
		}
		return decision, left
	}
	// A pod that was slow on one node is likely to be so on the next, which may well be equal.
	var shared *sharedDecision
	if steps.wasSlow.Load() {
		shared = c.findShared(f.KeyOf(&q), false)
	}
	if shared == nil {
		allowed := admission.QuickSteps
		if steps.isSpent() {
			allowed = leastSteps
		}
		if decision, left := answer(allowed); left > 0 {
			return decision
		}
		steps.wasSlow.Store(true)
		shared = c.findShared(f.KeyOf(&q), !steps.isSpent())
	}
	if shared == nil {
		return nil
	}
	shared.once.Do(func() {
		// Nodes are filtered in parallel, so the others must see this work before it is done.
		steps.spent.Add(int64(placement.SearchSteps))
		decision, left := answer(placement.DecisionSteps)
		shared.decision = decision
		steps.spent.Add(int64(admission.QuickSteps + placement.DecisionSteps - left - placement.SearchSteps))
	})
	return shared.decision
}

// findShared returns nil for a question that is new, unless it may be added.
func (c *Cluster) findShared(key [sha256.Size]byte, mayAdd bool) *sharedDecision {
	c.sharedMutex.Lock()
	defer c.sharedMutex.Unlock()
	if known, found := c.shared.Get(key); found {
		return known.(*sharedDecision)
	}
	if !mayAdd {
		return nil
	}
	shared := &sharedDecision{}
	c.shared.Add(key, shared)
	return shared
}
