package numafit

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/admission"
)

// wakePods activates the waiting pods that a changed node could now take, until the queue is shut down.
func (p *Plugin) wakePods(logger klog.Logger) {
	for {
		node, shutDown := p.changedNodes.Get()
		if shutDown {
			return
		}
		pods := map[string]*corev1.Pod{}
		for _, pod := range p.cluster.Wake(node) {
			pods[string(pod.UID)] = pod
		}
		if len(pods) > 0 {
			p.wakeups.Add(uint64(len(pods)))
			p.handle.Activate(logger, pods)
		}
		p.changedNodes.Done(node)
	}
}

// EventsToRegister names the changes that reach Filter through the scheduler's cache. wakePods may hear
// of one before that cache does, so only the scheduler can requeue the pod at the right moment.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: p.afterPodDeletion},
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Update}, QueueingHintFn: p.afterPodUpdate},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}},
	}, nil
}

func (p *Plugin) afterPodDeletion(_ klog.Logger, waiting *corev1.Pod, before, _ any) (fwk.QueueingHint, error) {
	gone, isPod := before.(*corev1.Pod)
	if !isPod || gone == nil {
		return fwk.Queue, nil
	}
	// The scheduler also sends this event for a pod that loses its nomination.
	node := cmp.Or(gone.Spec.NodeName, gone.Status.NominatedNodeName)
	if admission.MayBePinned(gone) && p.cluster.MayHaveRefused(node, waiting) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

func (p *Plugin) afterPodUpdate(_ klog.Logger, waiting *corev1.Pod, before, after any) (fwk.QueueingHint, error) {
	oldPod, _ := before.(*corev1.Pod)
	newPod, _ := after.(*corev1.Pod)
	if oldPod == nil || newPod == nil {
		return fwk.Queue, nil
	}
	if placement.ChangesTrust(oldPod, newPod) && p.cluster.MayHaveRefused(newPod.Spec.NodeName, waiting) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}
