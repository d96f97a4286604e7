package numafit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/dynamic-resource-allocation/structured"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/numascout/numascout/internal/placement/dra"
)

// The profile's DynamicResources plugin reserves and binds every claim, and it is not changed. To have it take the
// devices that we chose, a private copy of it allocates from our view of the chosen node. That copy's state then
// takes the place of the original's, before the original's Reserve reads it.

// stockStateKey is where DynamicResources keeps all of its state for a pod.
const stockStateKey = fwk.StateKey(dynamicresources.Name)

// stockPlugin is the private copy. Only the scheduling goroutine uses it.
type stockPlugin struct {
	*dynamicresources.DynamicResources
	manager *viewManager
}

func newStockPlugin(ctx context.Context, handle fwk.Handle, features feature.Features) (*stockPlugin, error) {
	var versioned configv1.DynamicResourcesArgs
	scheme.Scheme.Default(&versioned)
	var args config.DynamicResourcesArgs
	if err := scheme.Scheme.Convert(&versioned, &args, nil); err != nil {
		return nil, fmt.Errorf("making the args of %s: %w", dynamicresources.Name, err)
	}
	if args.FilterTimeout != nil {
		// The copy only repeats a search that has already ended within the profile's own timeout.
		args.FilterTimeout = &metav1.Duration{}
	}
	manager := &viewManager{SharedDRAManager: handle.SharedDRAManager()}
	private := privateHandle{handle, manager, informers.NewSharedInformerFactory(handle.ClientSet(), 0)}
	plugin, err := dynamicresources.New(ctx, &args, private, features)
	if err != nil {
		return nil, err
	}
	return &stockPlugin{plugin.(*dynamicresources.DynamicResources), manager}, nil
}

// privateHandle has informers that never run, since the copy adds an index to them that the original has added too.
type privateHandle struct {
	fwk.Handle
	manager fwk.SharedDRAManager
	factory informers.SharedInformerFactory
}

func (h privateHandle) SharedDRAManager() fwk.SharedDRAManager { return h.manager }

func (h privateHandle) SharedInformerFactory() informers.SharedInformerFactory { return h.factory }

// viewManager shows only the view's slices, and only its devices as in use.
type viewManager struct {
	fwk.SharedDRAManager
	view dra.View
}

func (m *viewManager) ResourceSlices() fwk.ResourceSliceLister { return m }

func (m *viewManager) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	return m.view.Slices, nil
}

func (m *viewManager) ResourceClaims() fwk.ResourceClaimTracker {
	return viewClaims{m.SharedDRAManager.ResourceClaims(), &m.view.InUse}
}

type viewClaims struct {
	fwk.ResourceClaimTracker
	inUse *structured.AllocatedState
}

func (c viewClaims) GatherAllocatedState() (*structured.AllocatedState, error) { return c.inUse, nil }

func (c viewClaims) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	return c.inUse.AllocatedDevices, nil
}

// handOver makes the stock plugin take the devices that were chosen for the node.
func (c *deviceCycle) handOver(ctx context.Context, state fwk.CycleState, node string) error {
	if c.isHandedOver {
		return nil
	}
	c.isHandedOver = true
	plan := c.planFor(node)
	if plan.choice == nil || !plan.choice.IsSteered || len(plan.choice.Allocations) == 0 {
		return nil
	}
	cluster, err := c.cluster()
	if err != nil {
		return err
	}
	info, err := c.steering.handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		return err
	}
	stock := c.steering.stock
	stock.manager.view = plan.devices.ViewFor(plan.choice, cluster.inUse)
	defer func() { stock.manager.view = dra.View{} }()
	private := state.Clone()
	_, status := stock.PreFilter(ctx, private, c.pod, nil)
	if status.IsSuccess() {
		status = stock.Filter(ctx, private, c.pod, info)
	}
	if !status.IsSuccess() {
		return fmt.Errorf(
			"the pod's claims or their classes changed while its devices were chosen, so it is tried again: %s",
			status.Message(),
		)
	}
	data, err := private.Read(stockStateKey)
	if err != nil {
		return fmt.Errorf("reading the state of %s: %w", dynamicresources.Name, err)
	}
	state.Write(stockStateKey, data)
	return nil
}

// checkReserveOrder fails for a profile whose DynamicResources would have reserved its own choice before ours is made.
func checkReserveOrder(handle fwk.Handle) error {
	profile, canList := handle.(interface{ ListPlugins() *config.Plugins })
	if !canList {
		return fmt.Errorf("%s cannot find the order of the profile's plugins: build it with the kube-scheduler that its go.mod names", Name)
	}
	plugins := profile.ListPlugins()
	position := func(set config.PluginSet, name string) int {
		return slices.IndexFunc(set.Enabled, func(plugin config.Plugin) bool { return plugin.Name == name })
	}
	ours, stock := position(plugins.Reserve, Name), position(plugins.Reserve, dynamicresources.Name)
	if position(plugins.Filter, Name) >= 0 && stock >= 0 && (ours < 0 || ours > stock) {
		return fmt.Errorf("%s must come before %s under reserve: name it first in plugins.reserve.enabled of the profile %q",
			Name, dynamicresources.Name, handle.ProfileName())
	}
	return nil
}

// remoteDevicesReason is the reason of the Event about a pinned pod whose devices were not put beside its CPUs.
const remoteDevicesReason = "RemoteDevices"

// reportRemoteDevices says so if the pod's DRA devices are not in its home, or may not be. It does not wait for the
// binding, which can be stored without a reply.
func (p *Plugin) reportRemoteDevices(ours *cycleState, pod *corev1.Pod, node string) {
	if ours == nil || ours.devices == nil {
		return
	}
	var note string
	switch plan := ours.devices.planFor(node); {
	case plan.home.IsUnclear:
		note = "The pod's DRA devices may be on another NUMA node than its CPUs: " +
			"it was not known on which one NUMA node the kubelet would put the containers that use them. " +
			fmt.Sprintf(`Once it runs, "kubectl numa describe -n %s pod/%s" shows where they are.`, pod.Namespace, pod.Name)
	case plan.choice == nil || plan.choice.Place != dra.Remote:
		return
	case plan.choice.LacksLocalDevices:
		remedy := "With requireLocalDevices, the scheduler makes such a pod wait."
		if ours.devices.isRequired() {
			remedy = "It did not wait, since no node that it may use would align it even if empty."
		}
		note = fmt.Sprintf("The pod has DRA devices on another NUMA node than its CPUs: "+
			"the kubelet will put it on NUMA %s, which could not serve its claims. %s", plan.home.NUMA, remedy)
	default:
		note = fmt.Sprintf("The pod has DRA devices on another NUMA node than its CPUs, which will be on NUMA %s: "+
			"its claims ask for all devices, for admin access, or first for devices that are not there.", plan.home.NUMA)
	}
	p.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeWarning, remoteDevicesReason, "Binding", "%s", note)
}
