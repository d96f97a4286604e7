package numafit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/numascout/numascout/internal/placement"
)

// PreemptionName is the name of the plugin that a profile enables in the place of DefaultPreemption.
const PreemptionName = "NUMAPreemption"

// Preemption is DefaultPreemption with a better choice of victims for a pinned pod. It takes the same args.
type Preemption struct {
	*defaultpreemption.DefaultPreemption
}

// NewPreemption is the factory of NUMAPreemption.
func NewPreemption(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	var versioned configv1.DefaultPreemptionArgs
	if err := decodeArgs(PreemptionName, args, &versioned); err != nil {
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
	p := &Preemption{stock}
	stock.Evaluator = preemption.NewEvaluator(PreemptionName, handle, p, stock.Executor)
	return p, nil
}

// Name implements fwk.Plugin.
func (*Preemption) Name() string { return PreemptionName }

// PostFilter evicts nothing while a node may be about to take the pod. NUMAFit wakes the pod either way.
func (p *Preemption) PostFilter(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	if ours := stateOf(state); ours != nil && ours.attempt.AwaitsSettling() {
		return nil, fwk.NewStatus(fwk.Unschedulable, "preemption: waiting for pods in flight to be admitted first.")
	}
	return p.DefaultPreemption.PostFilter(ctx, state, pod, statuses)
}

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

// SelectVictimsOnNode makes the stock choice, and then one for each NUMA node, and returns the best.
func (p *Preemption) SelectVictimsOnNode(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	candidates []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	ours := stateOf(state)
	if ours == nil {
		return p.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, candidates, budgets)
	}
	choose := func(chooser *defaultpreemption.DefaultPreemption) (eviction, *fwk.Status) {
		victims, violated, status := chooser.SelectVictimsOnNode(
			ctx, state.Clone(), pod, node.Snapshot(), candidates, budgets)
		slices.SortStableFunc(victims, compareImportance)
		return eviction{victims: victims, budgetsViolated: violated}, status
	}
	best, status := choose(p.DefaultPreemption)
	if !status.IsSuccess() || len(best.victims) == 0 {
		return best.victims, best.budgetsViolated, status
	}
	for _, clearing := range ours.attempt.Clearings(placement.Node{Object: node.Node(), Pods: podsOf(node)}) {
		// Nodes are tried in parallel, so the order is set on a copy.
		chooser := *p.DefaultPreemption
		chooser.MoreImportantVictim = sparedFirst(clearing)
		other, status := choose(&chooser)
		if status.IsSuccess() && len(other.victims) > 0 && compareEvictions(other, best) < 0 {
			best = other
		}
	}
	return best.victims, best.budgetsViolated, nil
}

func compareImportance(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
		util.GetPodStartTime(a).Compare(util.GetPodStartTime(b).Time),
	)
}

// sparedFirst returns the order in which victims are put back, so as to clear one NUMA node.
func sparedFirst(clearing placement.Clearing) defaultpreemption.MoreImportantVictimFunc {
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
