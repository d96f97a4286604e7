package numafit

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const reservedKey fwk.StateKey = Name + ".Reserved"

// reserved marks a cycle in which Reserve has run. Unreserve is also called if an earlier plugin's Reserve fails.
type reserved struct{}

// Clone implements fwk.StateData.
func (r reserved) Clone() fwk.StateData { return r }

// Reserve counts the pod as on its node from now on. A gang's trial reserves too, and binds nothing.
func (p *Plugin) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	ours := stateOf(state)
	if ours != nil && ours.inGangTrial && state.IsPodGroupSchedulingCycle() {
		ours.noteMemberOn(node, state.GetPodGroupSchedulingCycle())
	}
	if ours != nil && ours.devices != nil {
		if err := ours.devices.handOver(ctx, state, node); err != nil {
			return fwk.AsStatus(err)
		}
	}
	if !state.IsPodGroupSchedulingCycle() {
		p.cluster.Reserve(pod, node)
		state.Write(reservedKey, reserved{})
		p.reportRemoteDevices(ours, pod, node)
		if p.steering.usesDevices(pod) {
			p.steering.reservations.noteReserved(pod)
		}
	}
	return nil
}

// Unreserve follows a binding that has failed. It may have been stored all the same, so the API server is asked.
func (p *Plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	if _, err := state.Read(reservedKey); err != nil {
		return
	}
	if p.cluster.Unreserve(pod, node) {
		go p.findBinding(pod, node)
	}
	if p.steering != nil {
		p.steering.reservations.noteFailed(klog.FromContext(ctx), pod)
	}
}

// PostBind implements fwk.PostBindPlugin.
func (p *Plugin) PostBind(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) {
	if p.steering != nil {
		p.steering.reservations.noteBound(pod)
	}
}

// podsOn may be called only during a scheduling cycle.
func (p *Plugin) podsOn(node string) []*corev1.Pod {
	info, err := p.handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		// The node is gone, and has no pods.
		return nil
	}
	return podsOf(info)()
}

// askInterval is how often an API server that does not answer is asked about a binding.
const askInterval = 500 * time.Millisecond

func (p *Plugin) findBinding(pod *corev1.Pod, node string) {
	logger := klog.FromContext(p.ctx)
	hasLogged := false
	// The only error is that the scheduler has stopped.
	_ = wait.PollUntilContextCancel(p.ctx, askInterval, true, func(ctx context.Context) (bool, error) {
		// Without a resource version, the read is consistent.
		stored, err := p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && stored.UID != pod.UID:
			p.cluster.DeletePod(pod)
		case err != nil:
			if !hasLogged {
				logger.Error(err, "The node takes no pod until the API server says whether this binding was stored; asking until it does",
					"pod", klog.KObj(pod), "node", node)
			}
			hasLogged = true
			return false, nil
		case stored.Spec.NodeName != node && p.cluster.NotBound(pod, node):
			p.activate(logger, pod)
		}
		return true, nil
	})
}
