package cache

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/admission"
)

// agentGrace is how long a new Node may be without an agent's pod before it is taken to be meant that way.
const agentGrace = 2 * time.Minute

// view is a node's object joined with its pods at one moment. Its record's mutex guards it.
type view struct {
	// hasAgents and expires say how long the view holds. A zero time is never.
	hasAgents bool
	expires   time.Time
	// generation is the scheduler's version of the node that was last compared with the record. unrecorded is the
	// pinned pods that only the scheduler had then, such as those that another of its profiles has just placed.
	generation int64
	unrecorded []*corev1.Pod

	// unmanaged is set for a node that numascout does not run on. Otherwise distrust is set if the object allows no
	// prediction, and forecast if it does.
	unmanaged bool
	distrust  *placement.Decision
	forecast  *placement.Forecast
	drifted   bool
	// inFlight has the time at which each pod in flight was bound.
	inFlight []time.Time
	// decisions is a list, which for a few dozen shapes is quicker to search than a map, and smaller.
	decisions []cachedDecision
	// aligned is nil until a shape has been aligned here.
	aligned *alignedShapes
	// homesIfEmpty is nil unless a pod that requires local devices has asked.
	homesIfEmpty map[*placement.Shape]admission.Home
}

func (v *view) expiresBy(deadline, now time.Time) {
	if deadline.After(now) && (v.expires.IsZero() || deadline.Before(v.expires)) {
		v.expires = deadline
	}
}

func (c *Cluster) hasExpired(v *view, now time.Time) bool {
	return v.hasAgents != (c.agentPods.Load() > 0) || !v.expires.IsZero() && !now.Before(v.expires)
}

// viewOf returns the record's present view.
func (c *Cluster) viewOf(record *nodeRecord, node *corev1.Node, now time.Time) *view {
	if record.view != nil && c.hasExpired(record.view, now) {
		c.noteChange(record)
	}
	if record.view == nil || record.publishedFor != node {
		record.setView(c.newView(record, node, nil, now))
	}
	return record.view
}

// viewAsSchedulerSees is viewOf for a node as the scheduler sees it.
func (c *Cluster) viewAsSchedulerSees(record *nodeRecord, node Node, now time.Time) *view {
	v := c.viewOf(record, node.Object, now)
	if v.generation == node.Generation && node.Generation != 0 {
		return v
	}
	var unrecorded []*corev1.Pod
	for _, pod := range node.Pods() {
		if record.pods[pod.UID] == nil && admission.MayBePinned(pod) {
			unrecorded = append(unrecorded, pod)
		}
	}
	if !slices.Equal(unrecorded, v.unrecorded) {
		v = c.newView(record, node.Object, unrecorded, now)
		record.setView(v)
	}
	v.generation = node.Generation
	return v
}

func (c *Cluster) newView(record *nodeRecord, node *corev1.Node, unrecorded []*corev1.Pod, now time.Time) *view {
	v := &view{hasAgents: c.agentPods.Load() > 0, unrecorded: unrecorded}
	c.prepare(record, node)
	known := slices.AppendSeq(make([]*podRecord, 0, len(record.pods)+len(unrecorded)), maps.Values(record.pods))
	for _, pod := range unrecorded {
		known = append(known, &podRecord{pod: pod, bound: moment{time: now}, listed: record.lists(pod)})
	}
	facts := placement.Facts{
		Object:    node,
		Report:    record.report,
		Published: record.published,
		Pods:      make([]placement.Pod, len(known)),
		Evidence:  c.evidenceFor(v, record, now),
	}
	for i, pod := range known {
		facts.Pods[i] = pod.asOf(now, c.shapes)
	}
	state := placement.NewState(facts)
	v.forecast = state.Forecast()
	v.drifted = state.Drifted
	for _, index := range state.InFlight() {
		v.inFlight = append(v.inFlight, known[index].bound.time)
	}
	record.setTrust(state.Distrust == "", now)
	if state.Distrust != "" {
		v.distrust = placement.NewDecision(placement.Untrusted, "node(s) cannot be checked for NUMA fit: "+state.Distrust)
		v.expiresBy(record.distrustedSince.Add(c.settings.UntrustedNodeTimeout), now)
		v.unmanaged = v.isUnmanaged(record, node, now)
	}
	return v
}

func (r *nodeRecord) setTrust(isTrusted bool, now time.Time) {
	if wasTrusted := r.distrustedSince.IsZero(); isTrusted == wasTrusted {
		return
	}
	r.refusedShapes = nil
	r.distrustedSince = time.Time{}
	if !isTrusted {
		r.distrustedSince = now
	}
}

// prepare joins the record's object with the Node. Of an object that is gone or damaged, it keeps what was last seen
// of the kubelet's configuration.
func (c *Cluster) prepare(record *nodeRecord, node *corev1.Node) {
	if record.published != nil && record.publishedFor == node {
		return
	}
	if record.publishedFor != nil && record.publishedFor.UID != node.UID {
		record.distrustedSince = time.Time{}
	}
	snapshot := admission.Snapshot{Object: node, CPUCache: c.cpuCache}
	record.published, record.publishedFor = placement.Publish(snapshot, record.report, record.lastReadable), node
}

// evidenceFor also notes when time alone could change what the evidence shows.
func (c *Cluster) evidenceFor(v *view, record *nodeRecord, now time.Time) admission.Evidence {
	evidence := admission.Evidence{Now: now, ClusterHasAgents: v.hasAgents}
	report := record.report
	if report == nil {
		return evidence
	}
	if agent := c.storedPod(report.Topology().Agent); agent != nil {
		evidence.Pods = append(evidence.Pods, admission.PodEvidence{
			Ref:   report.Topology().Agent,
			Ready: admission.IsReady(agent),
		})
	}
	for _, known := range record.pods {
		if known.left.isKnown() || known.listed && !hasAgentLabel(known.pod) {
			continue
		}
		evidence.Pods = append(evidence.Pods, v.evidenceOf(known, now))
	}
	return evidence
}

func (v *view) evidenceOf(known *podRecord, now time.Time) admission.PodEvidence {
	pod := known.pod
	shown := admission.PodEvidence{Ref: refOf(pod), Agent: hasAgentLabel(pod), Ready: admission.IsReady(pod)}
	if known.listed || !known.admitted.isKnown() {
		return shown
	}
	due := known.admitted.time.Add(admission.MissingPodGrace)
	v.expiresBy(due, now)
	if now.Before(due) {
		return shown
	}
	// The pod's own start time is by the node's clock. And a pod that no object has ever listed is missing even if
	// it is terminating.
	seen := *pod
	seen.Status.StartTime = &metav1.Time{Time: known.admitted.time}
	seen.DeletionTimestamp = nil
	return admission.EvidenceOf(&seen)
}

// isUnmanaged is for a node that is not trusted.
func (v *view) isUnmanaged(record *nodeRecord, node *corev1.Node, now time.Time) bool {
	system := cmp.Or(node.Labels[corev1.LabelOSStable], node.Status.NodeInfo.OperatingSystem, string(corev1.Linux))
	if system != string(corev1.Linux) {
		return true
	}
	if record.report.Describes(node) {
		return false
	}
	for _, known := range record.pods {
		if hasAgentLabel(known.pod) && !known.left.isKnown() {
			return false
		}
	}
	graceEnds := node.CreationTimestamp.Add(agentGrace)
	v.expiresBy(graceEnds, now)
	return !now.Before(graceEnds)
}
