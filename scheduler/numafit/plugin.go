package numafit

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
)

// Name is the plugin's name in a profile.
const Name = "NUMAFit"

// Weight is the weight that a profile should give to the plugin's score. With it, an aligned node
// outweighs a fuller one, and a trusted node outweighs all of the stock scores together.
const Weight = 20

// The scores of a node that has passed Filter.
const (
	scoreAligned    = fwk.MaxScore
	scoreMisaligned = 90
	// A node whose DRA devices are known to be remote scores below a node whose devices cannot be located.
	scoreRemoteDevices = 85
	// A node that can serve only a later entry of a firstAvailable list scores lower still, since the user chose that order.
	scoreFallback   = 80
	scoreDrifted    = 75
	scoreLastResort = fwk.MinScore
)

// Plugin is NUMAFit.
type Plugin struct {
	// ctx ends with the scheduler. A cycle's own context ends before all of its work here is done.
	ctx     context.Context
	support support
	handle  fwk.Handle
	cluster *cache.Cluster
	// steering is nil without DRA.
	steering *steering
	// podsSynced reports whether the cluster has been told of the pods that existed at the start.
	podsSynced   toolscache.InformerSynced
	changedNodes workqueue.TypedInterface[string]
	wakeups      atomic.Uint64
}

var (
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PostFilterPlugin  = (*Plugin)(nil)
	_ fwk.ReservePlugin     = (*Plugin)(nil)
	_ fwk.PostBindPlugin    = (*Plugin)(nil)
	_ fwk.PreScorePlugin    = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
)

// New is the plugin's factory. It returns once every CustomNodeResource has been read, and the plugin
// then watches them until the context ends.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	var decoded Args
	if err := decodeArgs(Name, fitUsage, args, &decoded); err != nil {
		return nil, err
	}
	settings, err := decoded.settings()
	if err != nil {
		return nil, err
	}
	p := &Plugin{ctx: ctx, handle: handle}
	objects, err := newObjectSource(handle.KubeConfig())
	if err != nil {
		return nil, err
	}
	if err := objects.checkAccess(ctx); err != nil {
		return nil, err
	}
	p.support, err = findSupport(ctx, handle)
	if err != nil {
		return nil, err
	}
	p.changedNodes = workqueue.NewTyped[string]()
	context.AfterFunc(ctx, p.changedNodes.ShutDown)
	p.cluster = cache.NewCluster(settings, newStore(handle.SharedInformerFactory()), time.Now, p.changedNodes.Add)
	p.steering, err = newSteering(ctx, decoded, handle, p.cluster)
	if err != nil {
		return nil, err
	}
	if err := p.watch(ctx, objects); err != nil {
		return nil, err
	}
	if err := p.registerMetrics(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PreFilter skips a pod that pins nothing, asks for no device, and has no field for which a kubelet could refuse it.
func (p *Plugin) PreFilter(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	// A bound pod comes here only to be resized, which does not pass the topology manager.
	if pod.Spec.NodeName != "" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if status := p.support.check(ctx, pod); status != nil {
		return nil, status
	}
	if !p.podsSynced() && !toolscache.WaitForCacheSync(ctx.Done(), p.podsSynced) {
		return nil, fwk.AsStatus(fmt.Errorf("waiting for the list of pods: %w", ctx.Err()))
	}
	if p.steering.usesDevices(pod) {
		p.steering.reservations.noteAttempt(klog.FromContext(ctx), pod)
	}
	if node := pod.Status.NominatedNodeName; node != "" {
		p.cluster.CatchUp(node)
	}
	begin := p.cluster.Begin
	if gangPreemptionOf(ctx) != nil {
		begin = p.cluster.BeginAgain
	} else {
		p.cluster.ConfirmBindings(p.podsOn)
	}
	attempt := begin(pod)
	switch {
	case attempt == nil:
		return nil, fwk.NewStatus(fwk.Skip)
	case attempt.AwaitsBinding():
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			"the pod's last binding got no reply, so it waits until the API server says whether that was stored")
	}
	ours := newCycleState(ctx, state, attempt)
	if p.steering != nil {
		ours.devices = p.steering.beginCycle(ctx, pod, attempt)
	}
	state.Write(stateKey, ours)
	if state.IsPodGroupSchedulingCycle() {
		noteMember(state.GetPodGroupSchedulingCycle(), attempt)
	}
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod takes a nominated pod, or a victim that preemption puts back.
func (*Plugin) AddPod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, added fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	if ours := stateOf(state); ours != nil {
		ours.add(added.GetPod())
	}
	return nil
}

// RemovePod takes a victim of preemption.
func (*Plugin) RemovePod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, removed fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	if ours := stateOf(state); ours != nil {
		ours.remove(removed.GetPod())
	}
	return nil
}

// Filter passes a node only if its kubelet will admit the pod, and the pods that are on their way there.
func (p *Plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	ours := stateOf(state)
	if ours == nil {
		if pod.Spec.NodeName != "" || p.cluster.Shape(pod) == nil {
			return nil
		}
		return fwk.AsStatus(fmt.Errorf("%s is enabled for filter and not for preFilter: enable it under multiPoint", Name))
	}
	decision := ours.decide(node)
	if ours.inGangTrial && decision.Home.IsUnclear {
		ours.unclearOn.Store(node.Node().Name, true)
	}
	if decision.Accepts() && ours.devices != nil {
		status := ours.devices.filter(ctx, node.Node(), decision, ours.preempting)
		if ours.gang != nil && isForRemoteDevices(status) {
			ours.gang.lacksDevices.Store(true)
		}
		return status
	}
	// No pod may be evicted for want of an answer, so a victim is put back wherever there is none yet.
	if decision.Accepts() || ours.preempting && decision.Outcome == placement.Deferred {
		return nil
	}
	// Deferred is not unresolvable: for a nominated node, that would let the pod preempt a second time.
	code := fwk.UnschedulableAndUnresolvable
	if decision.Outcome == placement.NoRoom || decision.Outcome == placement.Deferred {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code).WithError(lazyReason{decision})
}

// lazyReason puts a decision into words only if they are read, which is when no node takes the pod.
type lazyReason struct{ decision *placement.Decision }

func (r lazyReason) Error() string { return r.decision.Reason() }

// PostFilter ends the attempt. The scheduler puts its reason after those of the nodes.
func (*Plugin) PostFilter(
	_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	status := fwk.NewStatus(fwk.Unschedulable)
	if ours := stateOf(state); ours != nil {
		ours.attempt.Finish()
		if ours.attempt.IsHeldBack() {
			status.AppendReason(fmt.Sprintf(`"kubectl numa why -n %s %s" says more`, pod.Namespace, pod.Name))
		}
	}
	return nil, status
}

// PreScore skips the pods that PreFilter has skipped.
func (*Plugin) PreScore(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if stateOf(state) == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// Score prefers a node on which the pod will be aligned, and puts untrusted nodes last.
func (*Plugin) Score(_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	ours := stateOf(state)
	switch {
	case ours == nil:
		return scoreAligned, nil
	case ours.devices == nil:
		return ours.score(node), nil
	default:
		return min(ours.score(node), ours.devices.score(node.Node().Name)), nil
	}
}

// score looks only at what the kubelet will do.
func (s *cycleState) score(node fwk.NodeInfo) int64 {
	// Filter has seen every node that is scored, so there is usually no need to look this one up again.
	if s.attempt.AllAligned() {
		return scoreAligned
	}
	decision := s.decide(node)
	switch {
	case decision.Outcome != placement.Fits:
		return scoreLastResort
	case decision.Drifted:
		return scoreDrifted
	case decision.Aligned:
		return scoreAligned
	default:
		return scoreMisaligned
	}
}

// ScoreExtensions implements fwk.ScorePlugin.
func (*Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// SignPod tells apart the pods that the stock signature, which has only totals, would take for equal.
func (p *Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	shape := p.cluster.Shape(pod)
	// Filter still runs on a node that a signature suggests, so the fields that only it reads need no place here.
	if shape == nil {
		return nil, nil
	}
	// The key is not text, and JSON would make a string of it lose bytes.
	return []fwk.SignFragment{
		{Key: Name + ".Shape", Value: []byte(shape.Key())},
		{Key: Name + ".IsAgent", Value: cache.IsAgent(pod)},
	}, nil
}
