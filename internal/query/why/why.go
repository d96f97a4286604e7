// Package why explains why pods do not run, and finds the changes that would let them.
package why

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Question names some pods.
type Question struct {
	Pods []*cluster.Pod
	// Namespace is empty for the whole cluster. Its pods are printed by their bare names.
	Namespace string
	// IsNamed is set if the user named the pods, or their workload.
	IsNamed bool
	// ReadWorkload takes a namespace and a KIND/NAME. It is called only for a workload that is in a rollout.
	ReadWorkload func(namespace, name string) (*workload.Workload, error)
}

// Answer is the explanations of some pods.
type Answer struct {
	Explanations []Explanation `json:"explanations"`
	Resizes      []Resize      `json:"resizes,omitempty"`
	// Doomed has the pods that are bound to a node whose kubelet is about to refuse them. It is set only if no pod is stuck.
	Doomed []cluster.PodLocation `json:"aboutToBeRefused,omitempty"`
	// Running is set only if no pod is stuck, and the pods were named.
	Running

	question Question
}

// Ask answers the question.
func Ask(c *planner.Cluster, q Question) Answer {
	a := Answer{Explanations: explainStuck(c, q), Resizes: explainResizes(c, q.Pods), question: q}
	if len(a.Explanations) > 0 {
		return a
	}
	for _, pod := range q.Pods {
		if c.IsDoomed(pod) {
			a.Doomed = append(a.Doomed, cluster.PodLocation{Pod: pod.Ref.PodName, Node: pod.Node})
		}
	}
	if q.IsNamed {
		a.Running = explainRunning(c, q.Pods)
	}
	return a
}

// maxAdvised bounds the explanations for which remedies are sought, since each search can cover the cluster.
const maxAdvised = 10

// failure is what pods must have in common to share an explanation.
type failure struct{ spec, node, reason string }

func failureOf(c *planner.Cluster, pod *cluster.Pod) failure {
	spec := pod.Template.Spec
	owner := ""
	if pod.BelongsToItsNode() {
		// Each pod of a DaemonSet has an affinity to its own node.
		spec.Affinity = nil
		owner = pod.Controller()
	}
	key := pod.Ref.Namespace + owner + string(plainjson.Encode(spec))
	if pod.Node == "" {
		key += c.GeneratedClaimsKey(pod)
	}
	return failure{key, pod.Node, pod.Stuck.Reason}
}

// explainStuck gives one explanation to the pods with the same spec, node and reason. The largest group comes first.
func explainStuck(c *planner.Cluster, q Question) []Explanation {
	var failures []failure
	alike := map[failure][]*cluster.Pod{}
	for _, pod := range q.Pods {
		if pod.Stuck == nil {
			continue
		}
		key := failureOf(c, pod)
		if alike[key] == nil {
			failures = append(failures, key)
		}
		alike[key] = append(alike[key], pod)
	}
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(len(alike[b]), len(alike[a])) })

	explanations := make([]Explanation, len(failures))
	surveys := map[string]survey{}
	for i, key := range failures {
		latest := slices.MaxFunc(alike[key], func(a, b *cluster.Pod) int {
			return a.Stuck.Created.Compare(b.Stuck.Created)
		})
		s, surveyed := surveys[key.spec]
		if !surveyed || latest.BelongsToItsNode() {
			s = surveyFor(c, alike[key])
			surveys[key.spec] = s
		}
		e, node := explain(c, latest, s)
		if i < maxAdvised {
			e.advise(c, q, latest, s, node)
		}
		for _, pod := range alike[key] {
			e.Pods = append(e.Pods, pod.Ref.PodName)
		}
		explanations[i] = e
	}
	return explanations
}

// survey is what the nodes say of one more pod of a workload.
type survey struct {
	// cluster has the nodes that were asked.
	cluster  *planner.Cluster
	workload *workload.Workload
	room     planner.Room
	// summary has the fields of an explanation that follow from the room.
	summary Explanation
}

// surveyFor takes pods that are alike. Each pod of a DaemonSet can run only on its own node.
func surveyFor(c *planner.Cluster, pods []*cluster.Pod) survey {
	w := workload.Like(pods[0])
	if !pods[0].BelongsToItsNode() {
		return newSurvey(c, &w, c.RoomForNext(&w))
	}
	c = c.Select(isOwnNodeOf(pods))
	w = w.Edited(func(pod *corev1.Pod) {
		if pod.Spec.Affinity != nil {
			pod.Spec.Affinity.NodeAffinity = nil
		}
	})
	return newSurvey(c, &w, c.RoomForNext(&w))
}

func isOwnNodeOf(pods []*cluster.Pod) func(*planner.Node) bool {
	own := sets.New[string]()
	for _, pod := range pods {
		own.Insert(ownNodeOf(pod))
	}
	return func(node *planner.Node) bool { return own.Has(node.Name) }
}

// ownNodeOf is GetTargetNodeName in pkg/controller/daemon/util/daemonset_util.go.
func ownNodeOf(pod *cluster.Pod) string {
	affinity := ptr.Deref(ptr.Deref(pod.Template.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	for _, term := range required.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return cmp.Or(pod.Node, field.Values[0])
			}
		}
	}
	return pod.Node
}

func newSurvey(c *planner.Cluster, w *workload.Workload, room planner.Room) survey {
	spec := w.Spec()
	e := Explanation{
		Basis:      BasisPresent,
		FitsOn:     []string{},
		Containers: len(spec.InitContainers) + len(spec.Containers),
		Waits:      w.Waits(),
	}
	for _, answer := range room.Nodes {
		if caveat := c.Node(answer.Node).Caveat(); caveat != "" {
			e.Warnings.Add(caveat, answer.Node)
		}
		for _, warning := range answer.Foreseen {
			e.Warnings.Add(warning, answer.Node)
		}
		switch answer.Outcome {
		case admission.Admit:
			e.FitsOn = append(e.FitsOn, answer.Node)
		case admission.Unknown:
			e.UnknownOn++
			e.Unknown.Add(answer.Explanation, answer.Node)
		}
	}
	return survey{c, w, room, e}
}

// explain also returns the node that the explanation is about, or nil.
func explain(c *planner.Cluster, pod *cluster.Pod, s survey) (Explanation, *planner.Node) {
	w := s.workload
	e := s.summary
	e.Node = pod.Node
	e.Reason = pod.Stuck.Reason
	e.Message = pod.Stuck.Message
	e.Pending = pod.Node == ""
	node := c.Node(e.Node)
	if e.Pending {
		node = e.describeWait(c, s)
	}
	if node == nil {
		if !e.Pending {
			e.Verdict = admission.Verdict{Outcome: admission.Unknown, Explanation: "the node is gone"}
		}
		return e, nil
	}
	e.describeRejection(node.Explain(w, pod))
	if !e.Pending {
		e.describeRecurrence(c, pod, s, node)
	}
	return e, node
}

// describeRecurrence is for a pod that the node has rejected. It says whether the next such pod would fare better.
func (e *Explanation) describeRecurrence(c *planner.Cluster, pod *cluster.Pod, s survey, node *planner.Node) {
	w := *s.workload
	w.Owner = pod.Controller()
	waitsForEver := false
	if node.NeverFits(&w) {
		e.NeverFits = []string{node.Name}
		if len(e.FitsOn) == 0 {
			nearest, all := c.NearestMiss(&w, s.room.Nodes)
			waitsForEver = nearest == nil || all != nil
			e.NeverFits = append(e.NeverFits, slices.DeleteFunc(all, func(name string) bool { return name == node.Name })...)
		}
	}
	hasOurScheduler := func(other *cluster.Pod) bool {
		return other.Template != nil && other.Template.Spec.SchedulerName == workload.SchedulerName
	}
	e.Preventable = e.Shortage != nil && w.HasStockScheduler() && !pod.BelongsToItsNode() && !waitsForEver &&
		!slices.ContainsFunc(c.PresentPods(&w), hasOurScheduler)
	e.MayBeOptedIn = e.Preventable && w.MayBeOptedIn(&c.Objects)
}

// advise takes the node that the explanation is about, or nil.
func (e *Explanation) advise(c *planner.Cluster, q Question, pod *cluster.Pod, s survey, node *planner.Node) {
	w := *s.workload
	w.Owner = pod.Controller()
	if len(e.FitsOn) == 0 && len(e.Gates) == 0 {
		if e.Awaits = s.cluster.AwaitedPods(&w); e.Awaits != nil {
			return
		}
	}
	if node != nil {
		e.Remedies, e.Moves = c.Remedies(node, &w, pod)
	}
	if len(e.FitsOn) == 0 && len(e.Gates) == 0 && e.UnknownOn == 0 && w.Owner != "" {
		e.adviseOnWorkload(c, q, w, pod)
	}
	if e.Scale != nil || e.Rollout != nil && e.Rollout.Stall != nil {
		// A smaller pod in the gap that is left is no remedy for a workload whose replicas are all alike.
		e.Remedies = slices.DeleteFunc(e.Remedies, func(r admission.Remedy) bool { return r.Requests != nil })
	}
}

// describeWait is for a pending pod. It returns the nearest miss, or nil.
func (e *Explanation) describeWait(c *planner.Cluster, s survey) *planner.Node {
	e.Answers = query.GroupAnswers(s.room.Nodes)
	for _, gate := range s.workload.Spec().SchedulingGates {
		e.Gates = append(e.Gates, gate.Name)
	}
	for _, unchecked := range s.room.Unchecked {
		if len(e.Gates) == 0 || !strings.Contains(unchecked.Remark, strconv.Quote(e.Gates[0])) {
			e.Unchecked = append(e.Unchecked, unchecked.Remark)
		}
	}
	e.Devices = c.NearestDeviceMiss(s.workload, s.room.Nodes)
	if len(e.FitsOn) > 0 {
		return nil
	}
	for _, room := range s.room.Nodes {
		// An autoscaler would see no reason to add a node for it.
		isHeldBack := e.Waits && len(s.room.Unchecked) == 0 && room.RejectedBy != admission.Scheduler
		if isHeldBack && c.Node(room.Node).FitsByTotals(s.workload) {
			e.FitsByTotalsOn = append(e.FitsByTotalsOn, room.Node)
		}
	}
	nearest, neverFits := c.NearestMiss(s.workload, s.room.Nodes)
	if nearest != nil {
		e.Node, e.NeverFits = nearest.Name, neverFits
	}
	return nearest
}

func (e *Explanation) describeRejection(rejection planner.Rejection) {
	if rejection.IsOnRecord {
		e.Basis = BasisRecord
	}
	e.Policy = rejection.Config.Policy
	e.Scope = rejection.Config.Scope
	e.Verdict = rejection.Verdict
	e.Shortage = rejection.Verdict.Shortage
	e.Obstacles = rejection.Obstacles
}

// ForNew advises on a workload of a manifest, given its room in the cluster that its present pods have vacated. It
// is for one that lacks room, and returns nil if there is no advice. others is the rest of the manifest.
func ForNew(c, vacated *planner.Cluster, w *workload.Workload, room planner.Room, others []workload.Workload) *Explanation {
	if w.Forbidden != "" || w.OnePerNode && room.Replicas() > 0 {
		return nil
	}
	e := newSurvey(vacated, w, room).summary
	e.Pods = []kubelet.PodName{}
	e.Workload = w.Name
	if room.Replicas()+len(w.Kept) > 0 {
		e.Scale = c.ScaleToFit(w, room, others)
		if e.Scale == nil {
			return nil
		}
		return &e
	}
	node, neverFits := vacated.NearestMiss(w, room.Nodes)
	e.Devices = vacated.NearestDeviceMiss(w, room.Nodes)
	if node == nil && e.Devices == nil || room.OnNodes > 0 {
		return nil
	}
	if node == nil {
		return &e
	}
	e.Node, e.NeverFits = node.Name, neverFits
	e.describeRejection(node.Explain(w, nil))
	e.Remedies, e.Moves = vacated.Remedies(node, w, nil)
	return &e
}
