package devices

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement/dra"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// The scheduler's plugins that turn a node away for its devices.
const (
	DynamicResources = "DynamicResources"
	NUMAFit          = "NUMAFit"
)

// Allocation is what becomes of one pod's claims on one node.
type Allocation struct {
	Outcome admission.Outcome
	// Filter is set for Reject, and Explanation for Reject and Unknown.
	Filter, Explanation string
	// Devices is set for Admit.
	Devices []Device
	// IsRemote is set if some device is away from the home. IsAvoidable is set too if a local one may come free.
	IsRemote, IsAvoidable bool

	node   *Node
	claims []*resourcev1.ResourceClaim
	// allocations has those of claims, and then that for the extended resources, if there is one.
	allocations []*resourcev1.AllocationResult
}

// Device is a device that a pod is given.
type Device struct {
	// Claim is the name in the pod's spec.resourceClaims. It is empty for an extended resource.
	Claim  string `json:"claim,omitempty"`
	Driver string `json:"driver"`
	Pool   string `json:"pool"`
	Name   string `json:"name"`
	// NUMA is empty if it is not known where the device is.
	NUMA []int `json:"numa"`
	// Near also has the NUMA nodes that the driver calls as near.
	Near kubelet.IDSet `json:"-"`
}

// NUMA returns the NUMA nodes of all the devices.
func (a *Allocation) NUMA() []int {
	var ids []int
	for _, d := range a.Devices {
		ids = append(ids, d.NUMA...)
	}
	return kubelet.NewIDSet(ids...).List()
}

func refused(filter, cause string) Allocation {
	return Allocation{Outcome: admission.Reject, Filter: filter, Explanation: cause}
}

func unknown(cause string) Allocation {
	return Allocation{Outcome: admission.Unknown, Explanation: cause}
}

// Allocate gives one more pod its devices. An empty home steers nothing, as under the stock scheduler. The work is
// charged to the simulator.
func (n *Node) Allocate(sim *admission.Simulator, w *Wanted, home kubelet.IDSet) Allocation {
	switch {
	case w.doubt != "":
		return unknown(w.doubt)
	case w.refusal != "":
		return refused(DynamicResources, w.refusal)
	case n.object == nil:
		return unknown("the Node is missing, so it is not known which devices it reaches")
	}
	claims, request := n.claimsOf(w)
	ctx := newMeter(sim)
	defer ctx.charge(sim)
	choice, err := n.index.allocator.Choose(ctx, n.devices, n.inUse(), request, home)
	isAvoidable := false
	if choice != nil && choice.LacksLocalDevices {
		isAvoidable, err = n.index.allocator.CouldAlign(ctx, n.devices, request, home)
	}
	mustBeLocal := w.RemoteDevices == cluster.RemoteDevicesAvoided
	switch {
	case errors.Is(err, errTooHard):
		return unknown(errTooHard.Error())
	case err != nil:
		return unknown(err.Error())
	case choice == nil:
		return refused(DynamicResources, n.describeLack(w, claims))
	case isAvoidable && request.HasTokens:
		return refused(NUMAFit, "the pod has tokens, and no device is free on the NUMA node to which they lead the kubelet")
	case choice.LacksLocalDevices && request.HasTokens:
		return unknown("the pod has tokens and would get remote devices, so it waits if any empty node could align it")
	case isAvoidable && mustBeLocal:
		return refused(
			NUMAFit,
			"its scheduler has requireLocalDevices, and too few devices are free on the NUMA node where it would be pinned",
		)
	case choice.LacksLocalDevices && mustBeLocal:
		return unknown("the pod would get remote devices, so under requireLocalDevices it waits if any empty node could align it")
	}
	a := Allocation{Outcome: admission.Admit, IsRemote: choice.Place == dra.Remote, IsAvoidable: isAvoidable, node: n, claims: claims}
	a.add(w, choice)
	return a
}

// claimsOf takes a named claim for allocated where this node has it so, as it does after the first replica.
func (n *Node) claimsOf(w *Wanted) ([]*resourcev1.ResourceClaim, *dra.Request) {
	if !slices.ContainsFunc(w.Named, func(named Named) bool { return named.IsOpen }) {
		return w.claims, w.request
	}
	claims := slices.Clone(w.claims)
	for i, claim := range claims {
		if at := n.indexOf(claim); at >= 0 {
			claims[i] = new(*claim)
			claims[i].Status.Allocation = n.held[at].allocation
		}
	}
	return claims, n.index.allocator.NewRequest(w.pod, claims, w.classOf)
}

// indexOf returns the place of a named claim among those held, or -1.
func (n *Node) indexOf(claim *resourcev1.ResourceClaim) int {
	if claim.Name == "" {
		return -1
	}
	return slices.IndexFunc(n.held, func(h *held) bool { return h.name == nameOf(claim) })
}

func (a *Allocation) add(w *Wanted, choice *dra.Choice) {
	fresh := choice.Allocations
	for _, claim := range a.claims {
		allocation := claim.Status.Allocation
		if allocation == nil {
			allocation, fresh = &fresh[0], fresh[1:]
		}
		a.allocations = append(a.allocations, allocation)
	}
	if len(fresh) > 0 {
		a.allocations = append(a.allocations, &fresh[0])
	}
	for i, allocation := range a.allocations {
		entry := ""
		if i < len(a.claims) {
			entry = w.pod.Spec.ResourceClaims[i].Name
		}
		for _, id := range dra.DevicesOf(allocation) {
			locality := a.node.devices.LocalityOf(id)
			a.Devices = append(a.Devices,
				Device{entry, id.Driver.String(), id.Pool.String(), id.Device.String(), locality.Own.List(), locality.Near})
		}
	}
}

// Apply returns the node once the pod has its devices. The outcome must be Admit.
func (a *Allocation) Apply(pod kubelet.PodName) *Node {
	next := *a.node
	next.held = slices.Clone(next.held)
	for i, allocation := range a.allocations {
		claim := &resourcev1.ResourceClaim{}
		if i < len(a.claims) {
			claim = a.claims[i]
		}
		if at := next.indexOf(claim); at >= 0 {
			next.held[at] = &held{nameOf(claim), allocation, append(slices.Clip(next.held[at].users), pod)}
		} else if claim.Status.Allocation == nil {
			next.held = append(next.held, &held{nameOf(claim), allocation, []kubelet.PodName{pod}})
		}
	}
	return &next
}

// describeLack has none of the node's free amounts, so that equal answers can be grouped.
func (n *Node) describeLack(w *Wanted, claims []*resourcev1.ResourceClaim) string {
	for i, claim := range claims {
		if claim.Status.Allocation == nil {
			continue
		}
		// Choose has made the same call without an error.
		if reaches, _ := n.index.allocator.Reaches(n.devices, claim.Status.Allocation); !reaches {
			return "the claim " + cmp.Or(claim.Name, w.pod.Spec.ResourceClaims[i].Name) + " is allocated on another node"
		}
	}
	classes := strings.Join(w.Classes(), " or ")
	for d := range devicesIn(n.slices) {
		if w.selects(d) {
			return "the node has too few free devices of " + classes + " that suit the pod"
		}
	}
	return "the node has no device of " + classes + " that suits the pod"
}

// OffersOnlyNear reports whether every device that the pod could be given is known to be near the home.
func (n *Node) OffersOnlyNear(w *Wanted, home kubelet.IDSet) bool {
	taken := n.inUse().AllocatedDevices
	for d := range devicesIn(n.slices) {
		id := d.id()
		if !taken.Has(id) && n.devices.LocalityOf(id).Near.Intersection(home).IsEmpty() && w.selects(d) {
			return false
		}
	}
	return true
}

// The work of the allocator, in the steps of package kubelet.
const (
	// allocationSteps is what any allocation costs, and trySteps each device that it tries.
	allocationSteps = 16 * admission.PlaySteps
	trySteps        = admission.PlaySteps / 4
	// quickTries is more than a claim for all of 8 devices takes, if one is in use.
	quickTries = 4096
)

// errTooHard ends a search that has used up its steps.
var errTooHard = errors.New("there are too many ways to choose the pod's DRA devices")

// meter is a context that ends by work, and not by time, so that an answer is the same on every machine. The
// allocator's search is exponential, and asks its context at each step whether to go on.
type meter struct {
	context.Context
	tries, most kubelet.Steps
}

func newMeter(sim *admission.Simulator) *meter {
	beyond := kubelet.DefaultSteps
	if sim.Allowance != nil {
		beyond = min(beyond, max(*sim.Allowance, 0))
	}
	return &meter{Context: context.Background(), most: quickTries + beyond/trySteps}
}

func (m *meter) Err() error {
	if m.tries++; m.tries > m.most {
		return errTooHard
	}
	return nil
}

func (m *meter) charge(sim *admission.Simulator) {
	sim.Worked += allocationSteps + m.tries*trySteps
	if sim.Allowance != nil && m.tries > quickTries {
		*sim.Allowance -= (m.tries - quickTries) * trySteps
	}
}
