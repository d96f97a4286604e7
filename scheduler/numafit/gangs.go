package numafit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/numascout/numascout/internal/placement/cache"
)

const membersKey fwk.StateKey = Name + ".Members"

// memberAttempts has the attempts of one trial of a gang.
type memberAttempts []*cache.Attempt

// Clone implements fwk.StateData.
func (m memberAttempts) Clone() fwk.StateData { return slices.Clone(m) }

func membersOf(state fwk.PodGroupCycleState) memberAttempts {
	data, _ := state.Read(membersKey)
	members, _ := data.(memberAttempts)
	return members
}

func noteMember(state fwk.PodGroupCycleState, attempt *cache.Attempt) {
	state.Write(membersKey, append(membersOf(state), attempt))
}

const plansKey fwk.StateKey = Name + ".Plans"

// memberPlans has, by node, the devices that one trial of a gang has chosen so far.
type memberPlans map[string][]*devicePlan

// Clone implements fwk.StateData.
func (m memberPlans) Clone() fwk.StateData { return maps.Clone(m) }

// noteMemberOn takes a member that a gang's trial has put on the node. If it can displace the earlier members there, their
// homes are no longer clear.
func (s *cycleState) noteMemberOn(node string, state fwk.PodGroupCycleState) {
	data, _ := state.Read(plansKey)
	plans, _ := data.(memberPlans)
	if plans == nil {
		plans = memberPlans{}
		state.Write(plansKey, plans)
	}
	if _, displaces := s.unclearOn.Load(node); displaces {
		for _, earlier := range plans[node] {
			earlier.home.IsUnclear = true
		}
	}
	if s.devices != nil {
		plans[node] = append(plans[node], s.devices.planFor(node))
	}
}

// gangPreemption lets NUMAFit find a gang's victims, which the scheduler takes off their nodes without RemovePod.
type gangPreemption struct {
	// before has each node's pods from before any was taken off. A pod that the scheduler has merely not heard of yet
	// is in neither list, and so is never taken for a victim.
	before map[string][]*corev1.Pod
	// lacksDevices is set once a node without its victims has had too few DRA devices in a member's home.
	lacksDevices atomic.Bool
}

type gangPreemptionKey struct{}

// gangPreemptionOf returns nil outside of PodGroupPostFilter.
func gangPreemptionOf(ctx context.Context) *gangPreemption {
	gang, _ := ctx.Value(gangPreemptionKey{}).(*gangPreemption)
	return gang
}

func (g *gangPreemption) missingFrom(node string, present []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(g.before[node]), sets.New(present...).Has)
}

// PodGroupPostFilter evicts for a gang on the same terms as for one pod.
func (p *Preemption) PodGroupPostFilter(
	ctx context.Context, state fwk.PodGroupCycleState, group fwk.PodGroupInfo, schedule fwk.PodGroupSchedulingFunc,
) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	gang := &gangPreemption{before: map[string][]*corev1.Pod{}}
	var terminating []*corev1.Pod
	priority, mayEvict := corehelpers.PodPriority(group.GetUnscheduledPods()[0]), false
	for _, node := range nodes {
		gang.before[node.Node().Name] = podsOf(node)()
		for _, pod := range node.GetPods() {
			mayEvict = mayEvict || corehelpers.PodPriority(pod.GetPod()) < priority
			if isTerminating(pod) {
				terminating = append(terminating, pod.GetPod())
			}
		}
	}
	ctx = context.WithValue(ctx, gangPreemptionKey{}, gang)
	defer func() {
		if gang.lacksDevices.Load() {
			p.lacking.add(group.GetUnscheduledPods()[0])
		}
		p.lacking.endAttempt()
	}()
	if mayEvict && len(terminating) > 0 {
		nominations, err := p.placeWithout(ctx, terminating, schedule)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		if nominations != nil {
			return nominations, fwk.NewStatus(fwk.Success, "pod group preemption: waiting for terminating pods")
		}
	}
	if mayEvict && slices.ContainsFunc(membersOf(state), (*cache.Attempt).HoldsPreemption) {
		return nil, fwk.NewStatus(fwk.Unschedulable, "pod group preemption: "+preemptionIsPutOff)
	}
	return p.DefaultPreemption.PodGroupPostFilter(ctx, state, group, schedule)
}

// placeWithout returns nil if the gang does not fit even once the pods have gone.
func (p *Preemption) placeWithout(
	ctx context.Context, pods []*corev1.Pod, schedule fwk.PodGroupSchedulingFunc,
) (result *fwk.PodGroupPostFilterResult, err error) {
	snapshot := p.handle.MutableSnapshotSharedLister()
	if err := snapshot.StartMutations(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, snapshot.EndMutations()) }()
	for _, pod := range pods {
		if err := snapshot.RemovePod(klog.FromContext(ctx), pod, pod.Spec.NodeName); err != nil {
			return nil, err
		}
	}
	assignments, status := schedule(ctx)
	if !status.IsSuccess() {
		return nil, nil
	}
	result = &fwk.PodGroupPostFilterResult{NominatingInfos: map[types.NamespacedName]*fwk.NominatingInfo{}}
	for _, assignment := range assignments.ProposedAssignments {
		name := types.NamespacedName{Namespace: assignment.GetPod().Namespace, Name: assignment.GetPod().Name}
		result.NominatingInfos[name] = &fwk.NominatingInfo{
			NominatingMode:    fwk.ModeOverride,
			NominatedNodeName: assignment.GetNodeName(),
		}
	}
	return result, nil
}
