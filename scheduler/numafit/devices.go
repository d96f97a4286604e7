package numafit

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	"github.com/numascout/numascout/internal/placement/dra"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file finds out, for each node that would take a pod, whether the pod's DRA devices can be in its home there.

// deviceWait is why a node keeps a pod waiting. It is an error so that a status can carry it.
type deviceWait string

const (
	devicesComeSoon  deviceWait = "node(s) will have DRA devices on the pod's NUMA node once an ended pod's claim is freed"
	devicesAreRemote deviceWait = "node(s) have too few free DRA devices on the NUMA node where the pod's CPUs would be, " +
		"and requireLocalDevices or the pod's tokens allow no others"
)

func (w deviceWait) Error() string { return string(w) }

func isForRemoteDevices(status *fwk.Status) bool {
	return errors.Is(status.AsError(), devicesAreRemote)
}

// deviceCycle is what one scheduling cycle knows of DRA. It is safe for concurrent use.
type deviceCycle struct {
	steering *steering
	pod      *corev1.Pod
	attempt  *cache.Attempt
	request  *dra.Request
	// cluster is read for the first node that needs it.
	cluster func() (*clusterDevices, error)
	// anywhere is worked out for the first node on which the pod's home could never have its devices.
	anywhere struct {
		once       sync.Once
		couldAlign bool
		err        error
	}

	// plans has a *devicePlan for each node that has passed Filter.
	plans sync.Map
	// fewestFallbacks is the least Choice.Fallbacks of those nodes. The mutex guards it while nodes are filtered.
	fewestFallbacks int
	mutex           sync.Mutex
	// isHandedOver is set once Reserve has run. For a gang's member it runs in the trial, and again before the binding.
	isHandedOver bool
}

// devicePlan is the devices that the pod would get on one node.
type devicePlan struct {
	home admission.Home
	// choice is nil unless the home is known, and devices with it.
	choice  *dra.Choice
	devices *dra.Devices
}

// beginCycle returns nil for a pod that asks nothing of DRA.
func (s *steering) beginCycle(ctx context.Context, pod *corev1.Pod, attempt *cache.Attempt) *deviceCycle {
	request := s.allocator.NewRequest(pod, s.claimsOf(pod), s.classOf)
	if request == nil {
		return nil
	}
	cycle := &deviceCycle{steering: s, pod: pod, attempt: attempt, request: request, fewestFallbacks: math.MaxInt}
	// The context of PreFilter may end before Filter is called.
	cycle.cluster = sync.OnceValues(func() (*clusterDevices, error) { return s.readDevices(context.WithoutCancel(ctx)) })
	return cycle
}

func (c *deviceCycle) isRequired() bool { return c.steering.requireLocal || c.request.HasTokens }

// filter takes a decision that accepts the pod. While victims are chosen, that decision is for the node without them.
func (c *deviceCycle) filter(ctx context.Context, node *corev1.Node, decision *placement.Decision, preempting bool) *fwk.Status {
	if preempting && !c.isRequired() {
		return nil
	}
	plan := &devicePlan{home: decision.Home}
	if plan.home.IsUnclear && !c.request.HasDevicesOn(node) {
		plan.home = admission.Home{}
	}
	if !plan.home.NUMA.IsEmpty() {
		reason, err := c.choose(ctx, node, plan, preempting)
		switch {
		case err != nil && ctx.Err() != nil:
			// The scheduler has found enough other nodes. An error would make it throw those away.
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
		case err != nil:
			return fwk.AsStatus(err)
		case reason != "" && node.Name == c.pod.Status.NominatedNodeName:
			// An unresolvable node would let the pod preempt a second time, while its victims still terminate.
			return fwk.NewStatus(fwk.Unschedulable).WithError(reason)
		case reason != "":
			// Evicting a pod never frees its devices for the preemptor, so nobody may be evicted for them.
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable).WithError(reason)
		}
	}
	if !preempting {
		c.keep(node.Name, plan)
	}
	return nil
}

// choose fills in the plan. It returns why the pod must wait, if it must.
func (c *deviceCycle) choose(ctx context.Context, node *corev1.Node, plan *devicePlan, preempting bool) (deviceWait, error) {
	cluster, err := c.cluster()
	if err != nil {
		return "", err
	}
	plan.devices = c.steering.devicesOf(node, cluster.pools)
	plan.choice, err = c.steering.allocator.Choose(ctx, plan.devices, cluster.inUse, c.request, plan.home.NUMA)
	// Without any choice, the stock filter turns the node away.
	if err != nil || plan.choice == nil || !plan.choice.LacksLocalDevices {
		return "", err
	}
	deadline, err := c.deadlineOfEndedPods(ctx, node.Name, plan, cluster)
	comesSoon := !deadline.IsZero()
	switch {
	case err != nil, comesSoon && preempting:
		return "", err
	case comesSoon:
		c.attempt.AwaitDevices(node.Name, plan.home, deadline)
		return devicesComeSoon, nil
	case !c.isRequired():
		return "", nil
	}
	if isWorthWaiting, err := c.isWorthWaiting(ctx, plan, cluster.pools); !isWorthWaiting {
		return "", err
	}
	if !preempting {
		c.attempt.AwaitDevices(node.Name, plan.home, time.Time{})
	}
	return devicesAreRemote, nil
}

// deadlineOfEndedPods is for the moment in which an ended pod's CPUs are free, and its devices are not yet. It returns
// until when the pod may wait for those, or zero if they would not make its own local.
func (c *deviceCycle) deadlineOfEndedPods(ctx context.Context, node string, plan *devicePlan, cluster *clusterDevices) (time.Time, error) {
	ended := c.attempt.EndedPodsOn(node)
	goesOn := func(user resourcev1.ResourceClaimConsumerReference) bool {
		return !slices.ContainsFunc(ended, func(pod cache.EndedPod) bool { return pod.UID == user.UID })
	}
	var freed []structured.DeviceID
	var deadlines []time.Time
	for _, pod := range ended {
		for _, claim := range cluster.claimsByUser()[pod.UID] {
			if !slices.ContainsFunc(claim.Status.ReservedFor, goesOn) {
				freed = append(freed, dra.DevicesOf(claim.Status.Allocation)...)
				deadlines = append(deadlines, pod.Deadline)
			}
		}
	}
	if freed == nil {
		return time.Time{}, nil
	}
	choice, err := c.steering.allocator.ChooseOnceFreed(ctx, plan.devices, cluster.inUse, freed, c.request, plan.home.NUMA)
	if choice == nil || choice.LacksLocalDevices {
		return time.Time{}, err
	}
	return slices.MinFunc(deadlines, time.Time.Compare), nil
}

// isWorthWaiting reports whether freed devices would align the pod in its home here, or some empty node would.
func (c *deviceCycle) isWorthWaiting(ctx context.Context, plan *devicePlan, pools *dra.Pools) (bool, error) {
	if could, err := c.steering.allocator.CouldAlign(ctx, plan.devices, c.request, plan.home.NUMA); could || err != nil {
		return could, err
	}
	c.anywhere.once.Do(func() { c.anywhere.couldAlign, c.anywhere.err = c.wouldAnEmptyNodeAlign(ctx, pools) })
	return c.anywhere.couldAlign, c.anywhere.err
}

func (c *deviceCycle) wouldAnEmptyNodeAlign(ctx context.Context, pools *dra.Pools) (bool, error) {
	s := c.steering
	nodes, err := s.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return false, err
	}
	for _, info := range nodes {
		node := info.Node()
		if !mayUse(klog.FromContext(ctx), c.pod, node) || !s.isLargeEnough(node, c.pod) {
			continue
		}
		home := c.attempt.HomeIfEmpty(node)
		if would, err := s.allocator.CouldAlign(ctx, s.devicesOf(node, pools), c.request, home.NUMA); would || err != nil {
			return would, err
		}
	}
	return false, nil
}

// isLargeEnough checks the totals, which the kubelet's resource managers do not.
func (s *steering) isLargeEnough(node *corev1.Node, pod *corev1.Pod) bool {
	empty := framework.NewNodeInfo()
	empty.SetNode(node)
	options := noderesources.ResourceRequestsOptions{EnablePodLevelResources: true, EnableDRAExtendedResource: s.classOf != nil}
	return len(noderesources.Fits(pod, empty, s.manager, options)) == 0
}

func (c *deviceCycle) keep(node string, plan *devicePlan) {
	c.plans.Store(node, plan)
	if plan.choice != nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.fewestFallbacks = min(c.fewestFallbacks, plan.choice.Fallbacks)
	}
}

// planFor returns an empty plan for a node that Filter has not passed.
func (c *deviceCycle) planFor(node string) *devicePlan {
	if plan, found := c.plans.Load(node); found {
		return plan.(*devicePlan)
	}
	return &devicePlan{}
}

// score returns the most that the node may score, given where the pod's devices would be.
func (c *deviceCycle) score(node string) int64 {
	plan := c.planFor(node)
	switch {
	case plan.home.IsUnclear:
		return scoreMisaligned
	case plan.choice == nil:
		// Nothing of the pod that is pinned there gets a device from DRA.
		return scoreAligned
	case plan.choice.Fallbacks > c.fewestFallbacks:
		return scoreFallback
	case plan.choice.Place == dra.Local:
		return scoreAligned
	case plan.choice.Place == dra.Remote:
		return scoreRemoteDevices
	default:
		return scoreMisaligned
	}
}
