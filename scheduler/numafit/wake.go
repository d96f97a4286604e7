package numafit

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/kubelet/admission"
)

// wakePods activates the waiting pods that a changed node could now take, until the queue is shut down.
func (p *Plugin) wakePods(logger klog.Logger) {
	for {
		node, shutDown := p.changedNodes.Get()
		if shutDown {
			return
		}
		if pod := p.cluster.Wake(node, func() []*corev1.Pod { return p.nomineesOf(node) }); pod != nil {
			p.activate(logger, pod)
		}
		p.changedNodes.Done(node)
	}
}

func (p *Plugin) nomineesOf(node string) (pods []*corev1.Pod) {
	for _, nominee := range p.handle.NominatedPodsForNode(node) {
		pods = append(pods, nominee.GetPod())
	}
	return pods
}

func (p *Plugin) activate(logger klog.Logger, pods ...*corev1.Pod) {
	for _, pod := range pods {
		p.wakeups.Add(1)
		p.handle.Activate(logger, map[string]*corev1.Pod{string(pod.UID): pod})
	}
}

// EventsToRegister names the changes that reach Filter through the scheduler's own state. A hint is asked for once
// that state has changed, and for every waiting pod. So the hints only tell the cluster, which wakes as many pods as
// there is room for.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	const nodeChanges = fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint
	events := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: p.afterPodDeletion},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: nodeChanges}, QueueingHintFn: p.afterNodeChange},
		// A larger pod can fit where a smaller did not, such as one that now asks for whole cores.
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown | fwk.UpdatePodScaleUp}},
	}
	if p.steering == nil {
		return events, nil
	}
	// This is the first call that comes once the profile's plugins are in their order, and an error here ends the start.
	if err := checkReserveOrder(p.handle); err != nil {
		return nil, err
	}
	const anyChange = fwk.Add | fwk.Update | fwk.Delete
	return append(events,
		fwk.ClusterEventWithHint{
			Event:          fwk.ClusterEvent{Resource: fwk.ResourceClaim, ActionType: fwk.Update | fwk.Delete},
			QueueingHintFn: p.afterClaimChange,
		},
		fwk.ClusterEventWithHint{
			Event:          fwk.ClusterEvent{Resource: fwk.ResourceSlice, ActionType: anyChange},
			QueueingHintFn: p.afterDeviceChange,
		},
		fwk.ClusterEventWithHint{
			Event:          fwk.ClusterEvent{Resource: fwk.DeviceClass, ActionType: anyChange},
			QueueingHintFn: p.afterDeviceChange,
		},
	), nil
}

func (p *Plugin) afterClaimChange(logger klog.Logger, waiting *corev1.Pod, before, after any) (fwk.QueueingHint, error) {
	old, _ := before.(*resourcev1.ResourceClaim)
	latest, _ := after.(*resourcev1.ResourceClaim)
	// After a break in the watch, a deleted claim comes in another type, and may have held devices.
	if old != nil && !freesDevices(old, latest) {
		return fwk.QueueSkip, nil
	}
	return p.afterDeviceChange(logger, waiting, before, after)
}

func (p *Plugin) afterDeviceChange(_ klog.Logger, waiting *corev1.Pod, _, _ any) (fwk.QueueingHint, error) {
	if p.cluster.WaitsForDevices(waiting.UID) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

func (p *Plugin) afterPodDeletion(_ klog.Logger, _ *corev1.Pod, before, _ any) (fwk.QueueingHint, error) {
	gone, _ := before.(*corev1.Pod)
	if gone == nil {
		return fwk.Queue, nil
	}
	// The scheduler also sends this event for a pod that loses its nomination.
	if node := cmp.Or(gone.Spec.NodeName, gone.Status.NominatedNodeName); node != "" && admission.MayBePinned(gone) {
		p.cluster.Touch(node)
	}
	return fwk.QueueSkip, nil
}

func (p *Plugin) afterNodeChange(logger klog.Logger, waiting *corev1.Pod, _, after any) (fwk.QueueingHint, error) {
	node, _ := after.(*corev1.Node)
	if node == nil {
		return fwk.Queue, nil
	}
	if mayUse(logger, waiting, node) {
		p.cluster.Offer(node.Name, waiting)
	}
	return fwk.QueueSkip, nil
}

// mayUse spares the pods of other node pools an attempt that the stock filters would end.
func mayUse(logger klog.Logger, pod *corev1.Pod, node *corev1.Node) bool {
	keepsPodsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, isKeptOff := corehelpers.FindMatchingUntoleratedTaint(logger, node.Spec.Taints, pod.Spec.Tolerations, keepsPodsOff, true)
	// A malformed term matches nothing, so its error adds nothing.
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches && !isKeptOff
}
