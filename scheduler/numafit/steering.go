package numafit

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/dynamic-resource-allocation/structured"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/utils/lru"

	"github.com/numascout/numascout/internal/placement/cache"
	"github.com/numascout/numascout/internal/placement/dra"
	"github.com/numascout/numascout/kubelet"
)

// steering is what the plugin keeps to put pods' DRA devices beside their CPUs. It reads DRA's objects from the
// scheduler's own caches, so it needs no watch and no permission of its own.
type steering struct {
	requireLocal bool

	handle    fwk.Handle
	manager   fwk.SharedDRAManager
	nodes     *cache.Cluster
	allocator *dra.Allocator
	// classOf is nil unless a DeviceClass may serve an extended resource.
	classOf dra.ClassResolver
	// devices has a *dra.Devices for each node's name.
	devices *lru.Cache
	// unknownMachine stands for that of each node without an object.
	unknownMachine kubelet.Machine
	stock          *stockPlugin
	reservations   *deviceReservations
}

// maxNodesWithDevices is above the 5,000 nodes that Kubernetes supports.
const maxNodesWithDevices = 8192

// newSteering returns nil for a scheduler without DRA.
func newSteering(ctx context.Context, args Args, handle fwk.Handle, nodes *cache.Cluster) (*steering, error) {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	manager := handle.SharedDRAManager()
	if !features.EnableDynamicResourceAllocation || manager == nil {
		return nil, nil
	}
	s := &steering{
		requireLocal: args.RequireLocalDevices,
		handle:       handle,
		manager:      manager,
		nodes:        nodes,
		allocator:    dra.NewAllocator(dynamicresources.AllocatorFeatures(features), manager.DeviceClasses()),
		devices:      lru.New(maxNodesWithDevices),
		reservations: newDeviceReservations(handle, newStore(handle.SharedInformerFactory())),
	}
	s.allocator.Timeout = configv1.DynamicResourcesFilterTimeoutDefault
	if args.FilterTimeout != nil {
		s.allocator.Timeout = args.FilterTimeout.Duration
	}
	if err := checkTimeout("filterTimeout", s.allocator.Timeout); err != nil {
		return nil, err
	}
	if features.EnableDRAExtendedResource {
		s.classOf = manager.DeviceClassResolver().GetDeviceClass
	}
	var err error
	s.stock, err = newStockPlugin(ctx, handle, features)
	return s, err
}

// usesDevices reports whether the pod asks anything of DRA. It may be called on a nil steering.
func (s *steering) usesDevices(pod *corev1.Pod) bool {
	if s == nil {
		return false
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return true
	}
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		for name := range container.Resources.Requests {
			if s.classOf != nil && kubelet.Resource(name).IsExtended() && s.classOf(name) != nil {
				return true
			}
		}
	}
	return false
}

// claimsOf leaves out the claims that do not exist. For those, the stock plugin turns the pod away.
func (s *steering) claimsOf(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim) {
	for _, entry := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &entry)
		if err != nil || name == nil {
			continue
		}
		claim, err := s.manager.ResourceClaims().Get(pod.Namespace, *name)
		if err != nil {
			continue
		}
		// Another member of the pod's gang may just have been given the claim's devices.
		if pending := s.manager.ResourceClaims().GetPendingAllocation(claim.UID); pending != nil {
			claim = claim.DeepCopy()
			claim.Status.Allocation = pending
		}
		claims = append(claims, claim)
	}
	return claims
}

// clusterDevices is the cluster's DRA devices at one moment.
type clusterDevices struct {
	pools *dra.Pools
	inUse *structured.AllocatedState
	// claimsByUser has the allocated claims by each UID for which they are reserved. It is made at its first use.
	claimsByUser func() map[types.UID][]*resourcev1.ResourceClaim
}

func (s *steering) readDevices(ctx context.Context) (*clusterDevices, error) {
	slices, err := s.manager.ResourceSlices().ListWithDeviceTaintRules()
	if err != nil {
		return nil, fmt.Errorf("listing ResourceSlices: %w", err)
	}
	// The claims are read first. Otherwise one that is freed in between would leave devices in use that nobody holds.
	claims, err := s.manager.ResourceClaims().List()
	if err != nil {
		return nil, fmt.Errorf("listing ResourceClaims: %w", err)
	}
	devices := &clusterDevices{
		pools:        dra.NewPools(slices),
		claimsByUser: sync.OnceValue(func() map[types.UID][]*resourcev1.ResourceClaim { return byUser(claims) }),
	}
	// The scheduler's tracker fails if a claim changes while it adds them up.
	const patience = 5 * time.Second
	timeout := wait.PollUntilContextTimeout(ctx, time.Microsecond, patience, true, func(context.Context) (bool, error) {
		devices.inUse, err = s.manager.ResourceClaims().GatherAllocatedState()
		return err == nil, nil
	})
	if timeout != nil {
		return nil, fmt.Errorf("finding the DRA devices that are in use: %w", err)
	}
	return devices, nil
}

func byUser(claims []*resourcev1.ResourceClaim) map[types.UID][]*resourcev1.ResourceClaim {
	found := make(map[types.UID][]*resourcev1.ResourceClaim, len(claims))
	for _, claim := range claims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, user := range claim.Status.ReservedFor {
			found[user.UID] = append(found[user.UID], claim)
		}
	}
	return found
}

// devicesOf keeps a node's devices from cycle to cycle, and with them the choices that were made there.
func (s *steering) devicesOf(node *corev1.Node, pools *dra.Pools) *dra.Devices {
	machine := s.nodes.MachineOf(node)
	if machine == nil {
		machine = &s.unknownMachine
	}
	slices := pools.Of(node.Name)
	if known, found := s.devices.Get(node.Name); found && known.(*dra.Devices).AreMadeOf(node, machine, slices) {
		return known.(*dra.Devices)
	}
	devices := dra.NewDevices(node, machine, slices)
	s.devices.Add(node.Name, devices)
	return devices
}
