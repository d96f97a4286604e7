package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/devices"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file has what DRA asks of a plan beyond what each node can say alone.

// hasEnded reports whether a what-if has ended the pod, or taken its node away.
func (c *Cluster) hasEnded(name kubelet.PodName) bool {
	isNamed := func(pod *cluster.Pod) bool { return pod.Ref.PodName == name }
	return slices.ContainsFunc(c.gone, isNamed) || slices.ContainsFunc(c.Displaced, isNamed)
}

// ties returns the claims that keep the part's pods on one node: the first pod has them allocated there for all.
func (p *part) ties() (claims []devices.ClaimName) {
	if wanted := p.candidate.wanted; wanted != nil && !wanted.MayBeAttached {
		for _, named := range wanted.Named {
			if named.IsOpen {
				claims = append(claims, named.ClaimName)
			}
		}
	}
	return claims
}

// fixedClaim ends a proof with a claim of the part's that cannot move. It is empty if there is none.
func (p *part) fixedClaim() string {
	if wanted := p.candidate.wanted; wanted != nil {
		for _, named := range wanted.Named {
			if !named.IsOpen && named.Users > 0 {
				return ", whose ResourceClaim " + named.Name + " stays allocated for another pod"
			}
		}
	}
	return ""
}

// isTiedElsewhere reports whether a pod that has been placed has had one of the part's claims allocated on another node.
func (p *problem) isTiedElsewhere(part *part, node int, placed []assignment) bool {
	return slices.ContainsFunc(part.ties(), func(claim devices.ClaimName) bool {
		first := slices.IndexFunc(placed, func(a assignment) bool { return slices.Contains(p.parts[a.part].ties(), claim) })
		return first >= 0 && placed[first].node != node
	})
}

// uncheckedOfDevices returns what the parts ask of DRA that no node's answer takes into account.
func (p *problem) uncheckedOfDevices() (unchecked []kinds.Unchecked) {
	sharers := map[devices.ClaimName]int{}
	attached := 0
	for _, part := range p.parts {
		if wanted := part.candidate.wanted; wanted != nil {
			for _, named := range wanted.Named {
				sharers[named.ClaimName] += part.Replicas
			}
			if wanted.MayBeAttached {
				attached += part.Replicas
			}
		}
	}
	for _, part := range p.parts {
		wanted := part.candidate.wanted
		if wanted == nil || part.Replicas == 0 {
			continue
		}
		// Each node keeps its own account, so it does not see such a device taken or freed on another.
		if mayBeFreed := len(p.gone)+len(p.Displaced) > 0; wanted.MayBeAttached && (attached > 1 || mayBeFreed) {
			remark := part.Title() + " may get DRA devices that several nodes reach, and those are not added up across nodes"
			unchecked = append(unchecked, kinds.Unchecked{Name: "network-devices", Remark: remark, MayMakeRoom: mayBeFreed})
		}
		for _, named := range wanted.Named {
			if remark := p.doubtAboutSharing(part, named, sharers[named.ClaimName]); remark != "" {
				unchecked = append(unchecked, kinds.Unchecked{Name: "resourceclaim/" + named.Name, Remark: remark})
			}
		}
		unchecked = append(unchecked, p.quotasOnDevices(part)...)
	}
	return unchecked
}

// doubtAboutSharing takes the number of the problem's pods that name the claim.
func (p *problem) doubtAboutSharing(part *part, claim devices.Named, pods int) string {
	switch {
	case pods+claim.Users > resourcev1.ResourceClaimReservedForMaxSize:
		return fmt.Sprintf("at most %d pods at a time can use the ResourceClaim %s", resourcev1.ResourceClaimReservedForMaxSize, claim.Name)
	case claim.WasHeld && part.Strategy != nil && !part.Unchanged:
		return fmt.Sprintf("the old pods of %s keep the ResourceClaim %s on their node during its rollout, which is not checked",
			part.Title(), claim.Name)
	case !claim.IsOpen || pods == 1:
		return ""
	}
	hasPartialRoom := func(room NodeRoom) bool { return room.Outcome != admission.Reject && room.Replicas < pods }
	if pods == part.Replicas && !p.rules.Binds(part.index) && !slices.ContainsFunc(p.nodeRooms(part.parent, pods), hasPartialRoom) {
		return ""
	}
	return fmt.Sprintf("%d pods share the ResourceClaim %s, and the first may be sent to a node that has no room for the others",
		pods, claim.Name)
}

// quotasOnDevices names the quotas that count claims or their devices. Those follow
// pkg/quota/v1/evaluator/core/resource_claims.go.
func (p *problem) quotasOnDevices(part *part) (unchecked []kinds.Unchecked) {
	for _, quota := range p.Quotas.In(part.Namespace) {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			requested := kubelet.Resource(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
			class, isServed := p.shared.deviceClasses[requested]
			if ofClass, found := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass); found {
				class, isServed = ofClass, true
			}
			// A pod's own request of an extended resource is counted already.
			isUncounted := isServed && slices.Contains(part.candidate.wanted.Classes(), class) &&
				(len(part.Spec().ResourceClaims) > 0 || part.candidate.Footprint.AmountOf(requested) == 0)
			if isUncounted || name == "count/resourceclaims."+resourcev1.GroupName {
				remark := fmt.Sprintf("the ResourceQuota %s limits %s, toward which DRA's claims are not counted", quota.Name, name)
				unchecked = append(unchecked, kinds.Unchecked{Name: string(cluster.PartQuotas), Remark: remark})
			}
		}
	}
	return unchecked
}

// The types in which answers speak of DRA's devices.
type (
	// Device is one that a pod is given.
	Device = devices.Device
	// DeviceSupply is a node's devices of one class.
	DeviceSupply = devices.Supply
	// DeviceHolder is a claim that holds some of them.
	DeviceHolder = devices.Holder
)

// DeviceSupplies returns the node's DRA devices by class.
func (n *Node) DeviceSupplies() []DeviceSupply { return n.outlook.devices.Supplies() }

// DeviceShortage is the DRA devices of a node that has none for a pod, or only remote ones.
type DeviceShortage struct {
	Node string `json:"node"`
	// Home is the NUMA nodes to which the kubelet would pin the containers that use the devices, if that is known.
	Home []int `json:"home,omitempty"`
	// IsRemote is set if the pod would get devices, but away from its home.
	IsRemote bool `json:"remote,omitempty"`
	// MayWait is set too if the pod's scheduler is ours, and may have requireLocalDevices.
	MayWait  bool           `json:"mayWait,omitempty"`
	Supplies []DeviceSupply `json:"supplies"`
}

// NearestDeviceMiss is for a pod that no node gives local devices. It returns the node with remote ones, or else the
// one with the most that are free. It returns nil if devices are not what the pod lacks.
func (c *Cluster) NearestDeviceMiss(w *workload.Workload, rooms []NodeRoom) (nearest *DeviceShortage) {
	pod := c.candidateOf(w)
	hasLocal := func(room NodeRoom) bool { return room.Outcome == admission.Admit && !room.hasRemoteDevices }
	if pod.wanted == nil || slices.ContainsFunc(rooms, hasLocal) {
		return nil
	}
	most := int64(-1)
	for _, room := range rooms {
		if !room.hasRemoteDevices && !room.lacksDevices() {
			continue
		}
		shortage := &DeviceShortage{Node: room.Node, IsRemote: room.hasRemoteDevices}
		shortage.Supplies = c.Node(room.Node).outlook.devices.SupplyFor(pod.wanted)
		var free int64
		for _, supply := range shortage.Supplies {
			free += supply.Free
		}
		if shortage.IsRemote {
			shortage.MayWait = pod.Waits && c.remoteDevices == cluster.RemoteDevicesUnknown
			nearest = shortage
			break
		}
		if shortage.Supplies != nil && free > most {
			nearest, most = shortage, free
		}
	}
	if nearest != nil {
		nearest.Home = c.Node(nearest.Node).outlook.kubelet.Home(&admission.Simulator{}, pod.Candidate).NUMA.List()
	}
	return nearest
}

func (r *NodeRoom) lacksDevices() bool {
	return r.Reason == devices.DynamicResources || r.Reason == devices.NUMAFit
}
