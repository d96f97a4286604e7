package planner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/devices"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// deviceWords collects what is to be said of where the DRA devices of one node's replicas land.
type deviceWords struct {
	// home and chance are the first replica's. chance says why its devices may be others than those that are shown.
	home   admission.Home
	chance string
	// replicas counts them all, and local those before the first whose devices may be remote.
	replicas, local int
	// mayWait is set if requireLocalDevices would hold some replica back.
	mayWait bool
}

// add takes the next replica, and the node as that replica finds it.
func (w *deviceWords) add(sim *admission.Simulator, o *outlook, c *candidate, allocation *devices.Allocation) {
	isAllLocal := w.local == w.replicas
	w.replicas++
	w.mayWait = w.mayWait || allocation.IsAvoidable
	if !isAllLocal {
		return
	}
	home := o.kubelet.Home(sim, c.Candidate)
	isRemote, chance := allocation.IsRemote, ""
	switch {
	case home.IsUnclear:
		chance = "it is not known where the containers that use the pod's DRA devices will be, or they lie apart"
	case c.Waits || home.NUMA.IsEmpty():
	default:
		// Another scheduler takes any device, so only what holds for every choice may be said.
		best := o.devices.Allocate(sim, c.wanted, home.NUMA)
		isRemote = best.IsRemote
		if !isRemote && !o.devices.OffersOnlyNear(c.wanted, home.NUMA) {
			chance = "its scheduler chooses DRA devices with no regard to NUMA nodes"
		}
	}
	if w.replicas == 1 {
		w.home, w.chance = home, chance
	}
	if !isRemote && chance == "" {
		w.local++
	}
}

func (w *deviceWords) addTo(room *NodeRoom, c *candidate) {
	room.SettleDevices(func(container admission.Placement) admission.Claimed {
		return w.claimedBy(container, devicesOf(c.spec, container.Name, room.Devices))
	})
	if w.local > 0 && w.local < w.replicas {
		room.Warnings = append(room.Warnings, "after "+words.Count(w.local, "replica")+", the next may get remote DRA devices")
	}
	if w.mayWait && c.wanted.RemoteDevices == cluster.RemoteDevicesUnknown {
		room.Warnings = append(room.Warnings, "under requireLocalDevices, a replica waits rather than take remote DRA devices")
	}
	if c.wanted.MayBeAttached {
		room.Warnings = append(room.Warnings, "other nodes may count the same DRA devices")
	}
	room.hasRemoteDevices = w.local == 0 && w.chance == ""
}

func (w *deviceWords) claimedBy(container admission.Placement, own []devices.Device) (claimed admission.Claimed) {
	// An init container has no say in the home, and may lie elsewhere.
	pinned := kubelet.NewIDSet(slices.Concat(container.CPUNUMA, container.MemoryNUMA)...)
	isAtHome := !w.home.NUMA.IsEmpty() && w.home.NUMA.IsSubsetOf(pinned)
	for _, d := range own {
		claimed.NUMA = append(claimed.NUMA, d.NUMA...)
		switch {
		case w.chance != "":
			claimed.Doubt = w.chance
		case d.Near.IsEmpty():
			claimed.Doubt = cmp.Or(claimed.Doubt, "the NUMA node of its device of "+d.Driver+" is not known")
		case !isAtHome:
			claimed.Doubt = cmp.Or(claimed.Doubt, "its DRA devices are not chosen by where it is pinned")
		case d.Near.Intersection(w.home.NUMA).IsEmpty():
			claimed.Remote = fmt.Sprintf("a device of %s on NUMA %s, and is pinned to NUMA %s", d.Driver, d.Near, w.home.NUMA)
		}
	}
	return claimed
}

// devicesOf returns the devices that a container uses. A claim that no container names serves the whole pod.
func devicesOf(spec *corev1.PodSpec, container string, all []devices.Device) []devices.Device {
	usersOf := map[string][]string{}
	for c := range kubelet.ContainersOf(spec) {
		for _, claim := range c.Resources.Claims {
			usersOf[claim.Name] = append(usersOf[claim.Name], c.Name)
		}
		for name := range c.Resources.Limits {
			if resource := kubelet.Resource(name); resource.IsExtended() && resource != kubelet.GPUToken {
				usersOf[""] = append(usersOf[""], c.Name)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(d devices.Device) bool {
		return usersOf[d.Claim] != nil && !slices.Contains(usersOf[d.Claim], container)
	})
}
