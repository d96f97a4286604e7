//go:build linux && bench

package oracle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// What a node counts.
const (
	countAdmitted        = "admitted"
	countDirectAdmitted  = "pods with nodeName that were admitted"
	countDirectRefused   = "pods with nodeName that were refused"
	countNeverSeen       = "deleted before the kubelet saw them"
	countBoundBesideLate = "bound while the node's object was out of date"
)

type podStage int

const (
	stageBound podStage = iota
	stageAdmitted
	stageRunning
	// stageRefused lasts until the kubelet has written the pod's status, and stageEnded until the pod is deleted.
	stageRefused
	stageEnded
)

// boundPod is a pod that the API server has on a node.
type boundPod struct {
	*plannedPod
	object *corev1.Pod
	direct bool
	stage  podStage
	// due is the round of the next stage, and endsIn that of the pod's ending.
	due, endsIn int
	// terminating is set from a graceful deletion until the round stopsIn.
	terminating bool
	stopsIn     int
}

func (p *boundPod) holdsResources() bool { return p.stage == stageAdmitted || p.stage == stageRunning }

// simNode plays what a kubelet and an agent do around the real managers. One goroutine uses it at a time.
type simNode struct {
	name     string
	number   int
	scenario scenario
	cluster  *simCluster
	host     *host
	dice     dice
	agent    lateAgent
	round    int
	pods     []*boundPod
	// surprisedIn is the last round in which something happened that the scheduler could not foresee.
	surprisedIn int

	allocatableMilliCPU, admittedMilliCPU int64
	counts, refusedFor                    counts
	history                               []string
	// explain is given all that led up to the refusal of a pod that the scheduler bound.
	explain func(history string)
}

func (n *simNode) note(format string, args ...any) {
	n.history = append(n.history, fmt.Sprintf("  round %d: ", n.round)+fmt.Sprintf(format, args...))
}

// register creates the Node and its object.
func (n *simNode) register(ctx context.Context) error {
	reply, err := n.host.call(hostRequest{Action: describe})
	if err != nil {
		return err
	}
	reply.Node.Name = n.name
	n.allocatableMilliCPU = reply.Node.Status.Allocatable.Cpu().MilliValue()
	node, err := n.cluster.nodes.Create(ctx, reply.Node, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// The API server taints a new node as not ready, and no controller runs to take that off.
	node.Spec.Taints = nil
	if _, err := n.cluster.nodes.Update(ctx, node, metav1.UpdateOptions{}); err != nil {
		return err
	}
	n.agent.started = time.Now()
	reply, err = n.readNode()
	if err != nil {
		return err
	}
	n.agent.changed = reply.ReadAgain
	return n.writeObject(ctx, reply.Object)
}

// receive takes a pod that was bound in the node's current round.
func (n *simNode) receive(plan *plannedPod, object *corev1.Pod) *boundPod {
	next := n.round + 1
	pod := &boundPod{plannedPod: plan, object: object, due: next + plan.admissionDelay, endsIn: next + plan.lifetime}
	n.pods = append(n.pods, pod)
	n.note("%s is bound: %s", plan.name, describePod(&object.Spec))
	return pod
}

// shuffled returns the pods that match, in a seeded order.
func (n *simNode) shuffled(match func(*boundPod) bool) []*boundPod {
	pods := slices.DeleteFunc(slices.Clone(n.pods), func(pod *boundPod) bool { return !match(pod) })
	n.dice.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return pods
}

// surprise does one thing that no scheduler can foresee: a pod with nodeName arrives, or a pod begins to end. The
// kubelet first admits the pods that are already bound, as it does when its watch brings their bindings first.
func (n *simNode) surprise(ctx context.Context, direct *plannedPod) error {
	due := n.shuffled(func(pod *boundPod) bool {
		return pod.stage < stageRefused && !pod.terminating && pod.endsIn <= n.round
	})
	if direct == nil && len(due) == 0 {
		return nil
	}
	n.surprisedIn = n.round
	unseen := n.shuffled(func(pod *boundPod) bool { return pod.stage == stageBound })
	if direct == nil && len(unseen) == 1 && unseen[0] == due[0] && due[0].ending == forceDeleted {
		n.note("%s is deleted before the kubelet sees it", due[0].name)
		n.counts[countNeverSeen]++
		return n.deleteFromServer(ctx, due[0])
	}
	for _, pod := range unseen {
		if err := n.admit(pod); err != nil {
			return err
		}
	}
	if direct != nil {
		return n.addDirect(ctx, direct)
	}
	if !due[0].holdsResources() {
		return nil
	}
	return n.end(ctx, due[0])
}

func (n *simNode) addDirect(ctx context.Context, plan *plannedPod) error {
	object, err := n.cluster.create(ctx, plan.name, n.name, plan.spec)
	if apierrors.IsInvalid(err) {
		// The API server may be older than the code that checked the manifest.
		return nil
	}
	if err != nil {
		return err
	}
	pod := n.receive(plan, object)
	pod.direct = true
	return n.admit(pod)
}

func (n *simNode) end(ctx context.Context, pod *boundPod) error {
	n.note("%s %s", pod.name, pod.ending)
	switch pod.ending {
	case completes:
		if err := n.tell(finish, pod); err != nil {
			return err
		}
		return n.writePhase(ctx, pod, corev1.PodSucceeded)
	case deleted:
		pod.terminating, pod.stopsIn = true, n.round+pod.stopDelay
		return n.cluster.pods.Delete(ctx, pod.name, metav1.DeleteOptions{})
	default:
		return n.remove(ctx, pod)
	}
}

// advance does what the scheduler has to allow for, in a seeded order, while the scheduler works.
func (n *simNode) advance(ctx context.Context) error {
	for _, pod := range n.shuffled(func(*boundPod) bool { return true }) {
		if err := n.advancePod(ctx, pod); err != nil {
			return err
		}
	}
	// An object could wake a waiting pod before the scheduler's other watch has brought the surprise.
	if n.surprisedIn == n.round {
		return nil
	}
	return n.runAgent(ctx)
}

func (n *simNode) advancePod(ctx context.Context, pod *boundPod) error {
	switch {
	case pod.terminating && pod.stopsIn <= n.round:
		return n.remove(ctx, pod)
	case pod.due > n.round || pod.stage == stageRunning:
		return nil
	case pod.stage == stageBound:
		return n.admit(pod)
	case pod.stage == stageAdmitted:
		return n.start(pod)
	case pod.stage == stageRefused:
		return n.writePhase(ctx, pod, corev1.PodFailed)
	default:
		return n.remove(ctx, pod)
	}
}

func (n *simNode) admit(pod *boundPod) error {
	reply, err := n.host.call(hostRequest{Action: admit, Pod: pod.object})
	if err != nil {
		return err
	}
	if reply.Reason != "" {
		n.note("the kubelet refuses %s: %s: %s", pod.name, reply.Reason, reply.Message)
		pod.stage, pod.due = stageRefused, n.round+n.dice.between(0, 1)
		n.countRefusal(pod, reply.Reason)
		return n.noteChange()
	}
	n.note("the kubelet admits %s", pod.name)
	pod.stage, pod.due = stageAdmitted, n.round+pod.startDelay
	if pod.direct {
		n.counts[countDirectAdmitted]++
	} else {
		n.counts[countAdmitted]++
		n.admittedMilliCPU += pod.milliCPU
	}
	if pod.startDelay == 0 {
		return n.start(pod)
	}
	return n.noteChange()
}

func (n *simNode) countRefusal(pod *boundPod, reason string) {
	if pod.direct {
		n.counts[countDirectRefused]++
		return
	}
	n.refusedFor[reason]++
	n.explain(fmt.Sprintf("%s refused %s\n%s%s%s\nits object: %s", n.name, pod.name,
		n.scenario.machine, &n.scenario.config, strings.Join(n.history, "\n"), n.agent.written))
}

func (n *simNode) start(pod *boundPod) error {
	n.note("%s starts", pod.name)
	pod.stage = stageRunning
	return n.tell(start, pod)
}

func (n *simNode) tell(what action, pod *boundPod) error {
	if _, err := n.host.call(hostRequest{Action: what, Name: pod.name}); err != nil {
		return err
	}
	return n.noteChange()
}

func (n *simNode) writePhase(ctx context.Context, pod *boundPod, phase corev1.PodPhase) error {
	n.note("%s is %s in the API server", pod.name, phase)
	pod.stage, pod.due = stageEnded, n.round+pod.stopDelay
	patch := fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)
	_, err := n.cluster.pods.Patch(ctx, pod.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (n *simNode) remove(ctx context.Context, pod *boundPod) error {
	n.note("%s is gone", pod.name)
	if err := n.tell(remove, pod); err != nil {
		return err
	}
	return n.deleteFromServer(ctx, pod)
}

func (n *simNode) deleteFromServer(ctx context.Context, pod *boundPod) error {
	n.pods = slices.DeleteFunc(n.pods, func(other *boundPod) bool { return other == pod })
	return n.cluster.deleteNow(ctx, pod.name)
}

// isSettled reports whether only running pods are left, and the object shows them.
func (n *simNode) isSettled() bool {
	return n.agent.isCurrent() &&
		!slices.ContainsFunc(n.pods, func(pod *boundPod) bool { return pod.stage != stageRunning || pod.terminating })
}

func (n *simNode) heldMilliCPU() (held int64) {
	for _, pod := range n.pods {
		if pod.holdsResources() && !pod.direct {
			held += pod.milliCPU
		}
	}
	return held
}
