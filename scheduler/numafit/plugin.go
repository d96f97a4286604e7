package numafit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement"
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
	scoreUntrusted  = fwk.MinScore
)

// Plugin is NUMAFit.
type Plugin struct {
	args    Args
	handle  fwk.Handle
	cluster *placement.Cluster
	// podsSynced reports whether the cluster has been told of the pods that existed at the start.
	podsSynced   cache.InformerSynced
	changedNodes workqueue.TypedInterface[string]
	wakeups      atomic.Uint64
}

var (
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PreScorePlugin    = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
)

// New is the plugin's factory. It returns once every CustomNodeResource has been read, and the plugin
// then watches them until the context ends.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	p := &Plugin{handle: handle}
	if err := decodeArgs(Name, args, &p.args); err != nil {
		return nil, err
	}
	objects, err := newObjectSource(handle.KubeConfig())
	if err != nil {
		return nil, err
	}
	if err := checkAccess(ctx, objects); err != nil {
		return nil, err
	}
	p.changedNodes = workqueue.NewTyped[string]()
	context.AfterFunc(ctx, p.changedNodes.ShutDown)
	p.cluster = placement.NewCluster(newStore(handle.SharedInformerFactory()), time.Now, p.changedNodes.Add)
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

const stateKey fwk.StateKey = Name

// cycleState is the plugin's part of one scheduling cycle.
type cycleState struct {
	attempt *placement.Attempt
	// evicted is the pods, of any node, that preemption is trying to do without.
	evicted []*corev1.Pod
	// trial is set once pods have been added or removed, for a state of a node that is not worth caching.
	trial bool
}

// Clone implements fwk.StateData. The copies share the attempt, which is safe for concurrent use.
func (s *cycleState) Clone() fwk.StateData {
	return &cycleState{attempt: s.attempt, evicted: slices.Clone(s.evicted), trial: s.trial}
}

// stateOf returns nil for a pod that PreFilter has skipped.
func stateOf(state fwk.CycleState) *cycleState {
	data, _ := state.Read(stateKey)
	ours, _ := data.(*cycleState)
	return ours
}

// PreFilter skips a pod that pins nothing and asks for no device.
func (p *Plugin) PreFilter(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	// A bound pod comes here only to be resized, which does not pass the topology manager.
	if pod.Spec.NodeName != "" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	attempt := p.cluster.Begin(pod, p.args.AllowUntrustedNodes)
	if attempt == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if !p.podsSynced() && !cache.WaitForCacheSync(ctx.Done(), p.podsSynced) {
		return nil, fwk.AsStatus(fmt.Errorf("waiting for the list of pods: %w", ctx.Err()))
	}
	// While a gang is tried out, the scheduler adds pods to a node and leaves its generation as it was.
	state.Write(stateKey, &cycleState{attempt: attempt, trial: state.IsPodGroupSchedulingCycle()})
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod takes a nominated pod, or a victim that preemption puts back.
func (*Plugin) AddPod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, added fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	if ours := stateOf(state); ours != nil {
		ours.trial = true
		ours.evicted = slices.DeleteFunc(ours.evicted, func(pod *corev1.Pod) bool { return pod.UID == added.GetPod().UID })
	}
	return nil
}

// RemovePod takes a victim of preemption.
func (*Plugin) RemovePod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, removed fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	if ours := stateOf(state); ours != nil {
		ours.trial = true
		ours.evicted = append(ours.evicted, removed.GetPod())
	}
	return nil
}

// Filter passes a node only if its kubelet will admit the pod, and the pods that are on their way there.
func (p *Plugin) Filter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	ours := stateOf(state)
	if ours == nil {
		if pod.Spec.NodeName != "" || p.cluster.Shape(pod) == nil {
			return nil
		}
		return fwk.AsStatus(fmt.Errorf("%s is enabled for filter and not for preFilter: enable it under multiPoint", Name))
	}
	decision := ours.decide(node)
	if ours.attempt.Accepts(decision) {
		return nil
	}
	// Deferred is not unresolvable: for a nominated node, that would let the pod preempt a second time.
	code := fwk.Unschedulable
	if decision.Outcome == placement.Untrusted {
		code = fwk.UnschedulableAndUnresolvable
	}
	return fwk.NewStatus(code).WithError(lazyReason{decision})
}

// lazyReason puts a decision into words only if they are read, which is when no node takes the pod.
type lazyReason struct{ decision *placement.Decision }

func (r lazyReason) Error() string { return r.decision.Reason() }

func (s *cycleState) decide(info fwk.NodeInfo) *placement.Decision {
	if !s.trial {
		return s.attempt.Decide(placement.Node{Object: info.Node(), Pods: podsOf(info), Version: versionOf(info)}, nil)
	}
	var evicted []*corev1.Pod
	for _, pod := range s.evicted {
		if pod.Spec.NodeName == info.Node().Name {
			evicted = append(evicted, pod)
		}
	}
	return s.attempt.Decide(placement.Node{Object: info.Node(), Pods: podsOf(info)}, evicted)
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
	// Filter has seen every node that is scored, so there is usually no need to look this one up again.
	if ours == nil || ours.attempt.AllAligned() {
		return scoreAligned, nil
	}
	decision := ours.decide(node)
	switch {
	case decision.Aligned:
		return scoreAligned, nil
	case decision.Outcome == placement.Fits:
		return scoreMisaligned, nil
	default:
		return scoreUntrusted, nil
	}
}

// ScoreExtensions implements fwk.ScorePlugin.
func (*Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// SignPod tells apart the pods that the stock signature, which has only totals, would take for equal.
func (p *Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	shape := p.cluster.Shape(pod)
	if shape == nil {
		return nil, nil
	}
	// The key is not text, and JSON would make a string of it lose bytes.
	return []fwk.SignFragment{
		{Key: Name + ".Shape", Value: []byte(shape.Key())},
		{Key: Name + ".IsAgent", Value: placement.IsAgent(pod)},
	}, nil
}

func versionOf(info fwk.NodeInfo) placement.Version {
	return placement.Version{Generation: info.GetGeneration(), Pods: len(info.GetPods())}
}

// podsOf puts off making the list, which a cached decision does not need.
func podsOf(info fwk.NodeInfo) func() []*corev1.Pod {
	return func() []*corev1.Pod {
		pods := make([]*corev1.Pod, len(info.GetPods()))
		for i, pod := range info.GetPods() {
			pods[i] = pod.GetPod()
		}
		return pods
	}
}
