package numafit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/numascout/numascout/internal/placement/cache"
)

// PreemptionName is the name of the plugin that a profile enables in the place of DefaultPreemption.
const PreemptionName = "NUMAPreemption"

// Preemption is DefaultPreemption with a better choice of victims for a pinned pod. It takes the same args.
type Preemption struct {
	*defaultpreemption.DefaultPreemption
	handle  fwk.Handle
	lacking *preemptorsLackingDevices
}

// NewPreemption is the factory of NUMAPreemption.
func NewPreemption(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	var versioned configv1.DefaultPreemptionArgs
	if err := decodeArgs(PreemptionName, preemptionUsage, args, &versioned); err != nil {
		return nil, err
	}
	scheme.Scheme.Default(&versioned)
	var internal config.DefaultPreemptionArgs
	if err := scheme.Scheme.Convert(&versioned, &internal, nil); err != nil {
		return nil, fmt.Errorf("reading the args of %s: %w", PreemptionName, err)
	}
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	stock, err := defaultpreemption.New(ctx, &internal, handle, features)
	if err != nil {
		return nil, err
	}
	p := &Preemption{DefaultPreemption: stock, handle: handle, lacking: newPreemptorsLackingDevices()}
	stock.Evaluator = preemption.NewEvaluator(PreemptionName, handle, p, stock.Executor)
	if manager := handle.SharedDRAManager(); features.EnableDynamicResourceAllocation && manager != nil {
		return p, p.lacking.watch(ctx, handle.SharedInformerFactory(), manager.ResourceClaims(), handle)
	}
	return p, nil
}

// Name implements fwk.Plugin.
func (*Preemption) Name() string { return PreemptionName }

// PostFilter leaves a pod's nomination as it is while its preemption is put off. NUMAFit wakes the pod.
func (p *Preemption) PostFilter(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	defer p.lacking.endAttempt()
	result, status := p.DefaultPreemption.PostFilter(ctx, state, pod, statuses)
	if ours := stateOf(state); ours != nil && status.IsRejected() && ours.attempt.IsHoldingPreemption() {
		return nil, fwk.NewStatus(fwk.Unschedulable, "preemption: "+preemptionIsPutOff)
	}
	return result, status
}

const (
	preemptionIsPutOff = "put off for up to 30s, since a node may soon have room without it."
	needsNoEviction    = "node(s) may have room without any eviction"
)

// eviction is one choice of victims, with the most important first.
type eviction struct {
	victims         []*corev1.Pod
	budgetsViolated int
}

// compareEvictions follows pickOneNodeForPreemption in the scheduler's framework/preemption: it keeps to
// disruption budgets first, then spares pods of high priority, and then evicts few pods.
func compareEvictions(a, b eviction) int {
	return cmp.Or(
		cmp.Compare(a.budgetsViolated, b.budgetsViolated),
		cmp.Compare(corehelpers.PodPriority(a.victims[0]), corehelpers.PodPriority(b.victims[0])),
		cmp.Compare(len(a.victims), len(b.victims)),
	)
}

// SelectVictimsOnNode counts the terminating pods as gone. If that is enough, they are the victims: the scheduler
// then nominates the node, and deletes nothing.
func (p *Preemption) SelectVictimsOnNode(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	candidates []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) (victims []*corev1.Pod, violated int, status *fwk.Status) {
	defer func() {
		if isForDevices(status) {
			p.lacking.add(pod)
		}
	}()
	mayEvict := func(victim *preemption.DomainVictim) bool { return victim.Priority() < corehelpers.PodPriority(pod) }
	if !slices.ContainsFunc(candidates, mayEvict) {
		return p.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, candidates, budgets)
	}
	ours := stateOf(state)
	if ours != nil {
		ours.preempting = true
	}
	var terminating []*corev1.Pod
	for _, other := range slices.Clone(node.GetPods()) {
		if !isTerminating(other) {
			continue
		}
		if err := node.RemovePod(klog.FromContext(ctx), other.GetPod()); err != nil {
			return nil, 0, fwk.AsStatus(err)
		}
		if status := p.handle.RunPreFilterExtensionRemovePod(ctx, state, pod, other, node); !status.IsSuccess() {
			return nil, 0, status
		}
		terminating = append(terminating, other.GetPod())
	}
	unaided := p.handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	// The kubelet has room, so an eviction could only bring the pod to its devices.
	if isForRemoteDevices(unaided) {
		return nil, 0, unaided
	}
	if unaided.IsSuccess() {
		if len(terminating) == 0 {
			return nil, 0, fwk.NewStatus(fwk.Unschedulable, needsNoEviction)
		}
		slices.SortStableFunc(terminating, compareImportance)
		return terminating, 0, nil
	}
	// A group that is evicted as a whole, and of which a pod here is terminating, is already on its way out.
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(victim *preemption.DomainVictim) bool {
		return slices.ContainsFunc(victim.Pods(), func(member fwk.PodInfo) bool {
			return isTerminating(member) && member.GetPod().Spec.NodeName == node.Node().Name
		})
	})
	if ours == nil {
		return p.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, candidates, budgets)
	}
	victims, violated, status = p.chooseVictims(ctx, state, pod, node, candidates, budgets)
	switch {
	case !status.IsSuccess():
		return nil, 0, status
	case len(victims) == 0:
		return nil, 0, fwk.NewStatus(fwk.Unschedulable, needsNoEviction)
	case ours.attempt.HoldsPreemption():
		return nil, 0, fwk.NewStatus(fwk.Unschedulable, preemptionIsPutOff)
	default:
		return victims, violated, nil
	}
}

func isTerminating(pod fwk.PodInfo) bool { return pod.GetPod().DeletionTimestamp != nil }

// CandidatesToVictimsMap keeps to the nodes that need no eviction, if their room comes as soon as an eviction's would.
func (p *Preemption) CandidatesToVictimsMap(candidates []preemption.Candidate) map[string]*extenderv1.Victims {
	usualEnd := time.Now().Add(corev1.DefaultTerminationGracePeriodSeconds * time.Second)
	free := slices.DeleteFunc(slices.Clone(candidates), func(candidate preemption.Candidate) bool {
		return slices.ContainsFunc(candidate.Victims().Pods, func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp == nil || pod.DeletionTimestamp.After(usualEnd)
		})
	})
	if len(free) > 0 {
		candidates = free
	}
	return p.DefaultPreemption.CandidatesToVictimsMap(candidates)
}

// chooseVictims makes the stock choice, and then one for each NUMA node, and returns the best.
func (p *Preemption) chooseVictims(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	candidates []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	choose := func(chooser *defaultpreemption.DefaultPreemption, candidates []*preemption.DomainVictim) (eviction, *fwk.Status) {
		victims, violated, status := chooser.SelectVictimsOnNode(
			ctx, state.Clone(), pod, node.Snapshot(), candidates, budgets)
		slices.SortStableFunc(victims, compareImportance)
		return eviction{victims: victims, budgetsViolated: violated}, status
	}
	best, status := choose(p.DefaultPreemption, candidates)
	// The stock choice begins by taking every candidate away. The pod may then land on a NUMA node without free devices.
	ours := stateOf(state)
	isElsewhere := status.IsRejected() && ours.devices != nil && ours.devices.isRequired()
	if len(best.victims) == 0 && !isElsewhere {
		return nil, 0, status
	}
	for _, clearing := range ours.attempt.Clearings(cache.Node{Object: node.Node(), Pods: podsOf(node)}) {
		// Nodes are tried in parallel, so the order is set on a copy.
		chooser := *p.DefaultPreemption
		chooser.MoreImportantVictim = sparedFirst(clearing)
		among := candidates
		if isElsewhere {
			among = victimsIn(clearing, candidates)
		}
		other, otherStatus := choose(&chooser, among)
		if otherStatus.IsSuccess() && len(other.victims) > 0 && (len(best.victims) == 0 || compareEvictions(other, best) < 0) {
			best, status = other, nil
		}
	}
	return best.victims, best.budgetsViolated, status
}

func victimsIn(clearing cache.Clearing, candidates []*preemption.DomainVictim) []*preemption.DomainVictim {
	holdsSomething := func(pod fwk.PodInfo) bool {
		_, found := clearing[pod.GetPod().UID]
		return found
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(victim *preemption.DomainVictim) bool {
		return !slices.ContainsFunc(victim.Pods(), holdsSomething)
	})
}

func compareImportance(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
		util.GetPodStartTime(a).Compare(util.GetPodStartTime(b).Time),
	)
}

// sparedFirst returns the order in which victims are put back, so as to clear one NUMA node.
func sparedFirst(clearing cache.Clearing) defaultpreemption.MoreImportantVictimFunc {
	const elsewhere = -1
	rankOf := func(victim preemption.Victim) int {
		highest := elsewhere
		for _, pod := range victim.Pods() {
			if rank, found := clearing[pod.GetPod().UID]; found {
				highest = max(highest, rank)
			}
		}
		return highest
	}
	return func(a, b preemption.Victim) bool {
		rankA, rankB := rankOf(a), rankOf(b)
		if rankA != rankB && (rankA == elsewhere || rankB == elsewhere || a.Priority() == b.Priority()) {
			return rankA < rankB
		}
		return preemption.MoreImportantVictim(a, b)
	}
}
