// Package affinity checks the rules that tie a pod to other pods: required pod affinity and anti-affinity,
// and topology spread with DoNotSchedule.
//
// It models the filters InterPodAffinity and PodTopologySpread of kube-scheduler, in
// pkg/scheduler/framework/plugins/interpodaffinity/filtering.go and podtopologyspread/filtering.go. Each
// rule becomes a count of pods in each domain, so that a check costs a few look-ups.
package affinity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/numascout/numascout/internal/fleet"
)

// The scheduler's names for its filters.
const (
	InterPodAffinity  = "InterPodAffinity"
	PodTopologySpread = "PodTopologySpread"
)

// Rules is the rules of some workloads, and the pods that count toward them. Nodes and workloads go by
// their indexes.
type Rules struct {
	// NoPlan says why pods that keep to these rules may still break the real ones. It is usually empty.
	NoPlan string
	// NoProof is set, with NoPlan, if the real rules may also allow more.
	NoProof bool

	nodes      []*fleet.Node
	workloads  []*workloadRules
	counters   []*counter
	topologies map[string]*topology
	// ofTemplates caches the effects of existing pods.
	ofTemplates map[existingKind]Effect
}

type existingKind struct {
	namespace   string
	template    *fleet.Template
	terminating bool
}

// subject is a pod as a selector sees it.
type subject struct {
	namespace   string
	labels      labels.Set
	terminating bool
}

type workloadRules struct {
	subject
	// repelledBy must all be empty in a node's domain, and drawnTo must not.
	repelledBy, drawnTo []*counter
	spreads             []spread
	// byOthersTerms has, for each topology key, the count of pods whose own anti-affinity selects this workload.
	byOthersTerms map[string]*counter
	effect        Effect
}

type spread struct {
	*counter
	maxSkew, minDomains int
	// self is 1 if the constraint selects the workload's own pods.
	self int
}

// Effect is the counts to which one pod adds.
type Effect []*counter

// Add counts a pod on the node, or with -1 takes it away.
func (e Effect) Add(node, pods int) {
	for _, c := range e {
		c.add(node, pods)
	}
}

// New counts the fleet's existing pods. The nodes are those of AllNodes.
func New(f *fleet.Fleet, workloads []fleet.Workload) *Rules {
	nodes := f.AllNodes()
	r := &Rules{nodes: nodes, topologies: map[string]*topology{}, ofTemplates: map[existingKind]Effect{}}
	for _, w := range workloads {
		r.workloads = append(r.workloads, r.rulesOf(w))
	}
	if len(r.counters) > 0 && (f.FromVersion1 || f.Lacks(fleet.PartPods)) {
		r.NoPlan = "affinity and spread depend on the labels of the running pods, which were not read"
		// Pods that are not seen can only make anti-affinity stricter.
		r.NoProof = slices.ContainsFunc(r.workloads, func(w *workloadRules) bool {
			return len(w.drawnTo)+len(w.spreads) > 0
		})
	}
	for i, w := range workloads {
		r.workloads[i].effect = r.effectOf(r.workloads[i].subject, w.Spec())
	}
	for i, node := range nodes {
		for j := range node.Pods {
			r.EffectOfPod(&node.Pods[j]).Add(i, 1)
		}
	}
	return r
}

func (r *Rules) rulesOf(w fleet.Workload) *workloadRules {
	own := &workloadRules{subject: subject{namespace: cmp.Or(w.Namespace, metav1.NamespaceDefault), labels: w.Labels()}}
	// A pod that names its node meets no scheduler.
	if w.Spec().NodeName != "" {
		return own
	}
	own.byOthersTerms = map[string]*counter{}
	affinity, antiAffinity := fleet.AffinityTerms(w.Spec())
	for _, term := range antiAffinity {
		matches := r.matcherOf(term, own.subject)
		own.repelledBy = append(own.repelledBy, r.newCounter(r.topologyOf(term.TopologyKey), matches))
	}
	// A pod counts toward the affinity only if it matches all of its terms.
	var matchers []matcher
	for _, term := range affinity {
		matchers = append(matchers, r.matcherOf(term, own.subject))
	}
	matchesAll := func(pod subject) bool {
		return !slices.ContainsFunc(matchers, func(matches matcher) bool { return !matches(pod) })
	}
	for _, term := range affinity {
		own.drawnTo = append(own.drawnTo, r.newCounter(r.topologyOf(term.TopologyKey), matchesAll))
	}
	own.spreads = r.spreadsOf(w, own.subject)
	return own
}

func (r *Rules) newCounter(t *topology, matches matcher) *counter {
	c := newCounter(t, matches)
	r.counters = append(r.counters, c)
	return c
}

// Effect returns what one of the workload's pods adds to.
func (r *Rules) Effect(workload int) Effect { return r.workloads[workload].effect }

// EffectOfPod returns what an existing pod adds to.
func (r *Rules) EffectOfPod(pod *fleet.Pod) Effect {
	template := pod.Template()
	if template == nil || !pod.Active() || pod.Doomed() || len(r.counters) == 0 && template.Spec.Affinity == nil {
		return nil
	}
	kind := existingKind{pod.Ref.Namespace, template, pod.Terminating}
	effect, known := r.ofTemplates[kind]
	if !known {
		effect = r.effectOf(subject{kind.namespace, template.Labels, kind.terminating}, &template.Spec)
		r.ofTemplates[kind] = effect
	}
	return effect
}

func (r *Rules) effectOf(pod subject, spec *corev1.PodSpec) (effect Effect) {
	for _, c := range r.counters {
		if c.matches(pod) {
			effect = append(effect, c)
		}
	}
	// Anti-affinity works both ways: the pod also keeps away the workloads that its own terms select.
	_, antiAffinity := fleet.AffinityTerms(spec)
	for _, term := range antiAffinity {
		matches := r.matcherOf(term, pod)
		for _, w := range r.workloads {
			if w.byOthersTerms == nil || !matches(w.subject) {
				continue
			}
			if w.byOthersTerms[term.TopologyKey] == nil {
				w.byOthersTerms[term.TopologyKey] = newCounter(r.topologyOf(term.TopologyKey), nil)
				w.repelledBy = append(w.repelledBy, w.byOthersTerms[term.TopologyKey])
			}
			effect = append(effect, w.byOthersTerms[term.TopologyKey])
		}
	}
	return effect
}

// Objection names the filter that keeps one more of the workload's pods off the node, or is empty.
func (r *Rules) Objection(workload, node int) string {
	w := r.workloads[workload]
	for _, s := range w.spreads {
		domain := s.domainOf[node]
		if domain == noDomain || s.pods[domain]+s.self-s.floor() > s.maxSkew {
			return PodTopologySpread
		}
	}
	if w.isRepelled(node) || !w.isDrawn(node) {
		return InterPodAffinity
	}
	return ""
}

func (w *workloadRules) isRepelled(node int) bool {
	return slices.ContainsFunc(w.repelledBy, func(c *counter) bool { return c.at(node) > 0 })
}

func (w *workloadRules) isDrawn(node int) bool {
	everywhereMet := true
	anyPod := false
	for _, c := range w.drawnTo {
		if c.domainOf[node] == noDomain {
			return false
		}
		everywhereMet = everywhereMet && c.at(node) > 0
		anyPod = anyPod || c.total > 0
	}
	// The first of a set of pods with an affinity to each other may go anywhere.
	return everywhereMet || !anyPod && w.drawnTo[0].matches(w.subject)
}

// floor is the count against which skew is measured.
func (s spread) floor() int {
	if len(s.pods) < s.minDomains {
		return 0
	}
	return s.least
}
