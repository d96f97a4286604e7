package placement

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxDecisions bounds the shapes whose decisions are kept for one node.
const maxDecisions = 128

// view is a node's object joined with its pods at one moment. Its record's mutex guards it.
type view struct {
	// version, hasAgents and expires say how long the view holds. A zero time is never.
	version   Version
	hasAgents bool
	expires   time.Time

	// distrust is set if the object allows no prediction, and forecast otherwise.
	distrust *Decision
	forecast *Forecast
	drifted  bool
	// inFlight has the time at which each pod in flight was bound.
	inFlight []time.Time
	// decisions is a list, which for a few dozen shapes is quicker to search than a map, and smaller.
	decisions []shapeDecision
}

type shapeDecision struct {
	shape    *Shape
	decision *Decision
}

// newView joins the record's object with the node's pods. Evicted is the pods that preemption has taken away.
func (c *Cluster) newView(record *nodeRecord, node *corev1.Node, pods, evicted []*corev1.Pod, now time.Time) *view {
	v := &view{hasAgents: c.agentPods.Load() > 0}
	report := record.report
	if report == nil {
		v.distrust = untrusted("it has no CustomNodeResource")
		return v
	}
	if report.problem != "" {
		v.distrust = untrusted(report.problem)
		return v
	}
	c.prepare(record, node)
	// Trying out an eviction of the agent's pod does not make the data stale.
	stale := v.checkFreshness(report, slices.Concat(pods, evicted), now)
	if cause := record.published.UnknownReason(); cause != "" {
		v.distrust = untrusted(cmp.Or(stale, cause))
		return v
	}
	list := c.listChanges(record, pods, evicted, now)
	v.inFlight = list.inFlight
	if stale != "" {
		v.distrust = untrusted(stale)
		return v
	}
	v.drifted = slices.Contains(report.topology.Taints, kubelet.TaintDrift)
	v.forecast = list.Forecast()
	return v
}

// prepare joins the record's object, which must be usable, with the Node.
func (c *Cluster) prepare(record *nodeRecord, node *corev1.Node) {
	if record.published == nil || record.publishedFor != node {
		snapshot := admission.Snapshot{Topology: record.report.topology, Object: node, CPUCache: c.cpuCache}
		record.published = admission.NewNode(snapshot)
		record.publishedFor = node
	}
}

// checkFreshness says why the object is out of date, and notes when time alone could make it so.
func (v *view) checkFreshness(report *Report, pods []*corev1.Pod, now time.Time) string {
	evidence := admission.Evidence{Now: now, ClusterHasAgents: v.hasAgents}
	for _, pod := range pods {
		isAgent := hasAgentLabel(pod) || string(pod.UID) == report.topology.Agent.UID
		if !isAgent && (!admission.MayBePinned(pod) || report.holderIndex(pod) >= 0) {
			continue
		}
		shown := admission.EvidenceOf(pod)
		evidence.Pods = append(evidence.Pods, shown)
		if shown.Pinned == nil {
			continue
		}
		due := shown.Pinned.Since.Add(admission.MissingPodGrace)
		if due.After(now) && (v.expires.IsZero() || due.Before(v.expires)) {
			v.expires = due
		}
	}
	return admission.CheckFreshness(report.topology, evidence).Stale
}

func (v *view) hasExpired(now time.Time) bool { return !v.expires.IsZero() && !now.Before(v.expires) }

func (c *Cluster) decide(v *view, shape *Shape) *Decision {
	if v.distrust != nil {
		return v.distrust
	}
	for _, known := range v.decisions {
		if known.shape == shape {
			return known.decision
		}
	}
	sim := c.simulators.Get().(*admission.Simulator)
	decision := v.forecast.Decide(sim, shape)
	c.simulators.Put(sim)
	// Drift leaves the kubelet's accounts right, so a refusal on such a node still stands.
	if v.drifted && decision.Outcome == Fits && v.forecast.published.Manages(shape.pod) {
		decision = untrusted(admission.DriftWarning)
	}
	if len(v.decisions) >= maxDecisions {
		v.decisions = v.decisions[:0]
	}
	v.decisions = append(v.decisions, shapeDecision{shape, decision})
	c.decisions[decision.Outcome].Add(1)
	return decision
}
