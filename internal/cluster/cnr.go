package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// CNR is what could be read of a CustomNodeResource.
type CNR struct {
	kubelet.Node
	// Owner is the UID of the Node that the object describes, or empty if the object does not say.
	Owner types.UID
	// AgentSince is when the condition AgentReady last changed.
	AgentSince time.Time
	// Problem says why the object was read only in part. Policy and Zones then hold the fields that
	// every producer of CustomNodeResources publishes.
	Problem string
	Policy  string
	Zones   []kubelet.ZoneTotals
}

func decodeCNR(object *cnr.CustomNodeResource) *CNR {
	node, err := codec.FromCNR(object)
	slices.SortFunc(node.Conditions, func(a, b kubelet.Condition) int { return cmp.Compare(a.Type, b.Type) })
	slices.Sort(node.Taints)
	completeEarlierFindings(node.Findings)
	decoded := &CNR{Node: node, Owner: codec.OwnerOf(object)}
	if ready, found := object.Status.GetCondition(string(kubelet.AgentReady)); found {
		decoded.AgentSince = ready.LastHeartbeatTime.UTC()
	}
	if err != nil {
		decoded.Problem = err.Error()
	}
	if decoded.Problem != "" {
		decoded.Policy = string(object.Status.TopologyPolicy)
		decoded.Zones = appendZoneTotals(nil, object.Status.TopologyZone)
		slices.SortStableFunc(decoded.Zones, func(a, b kubelet.ZoneTotals) int { return cmp.Compare(a.NUMA, b.NUMA) })
	}
	return decoded
}

// completeEarlierFindings is for agents up to 0.2, which name the NUMA node and the hugepages only in the subject:
// "NUMA 1 hugepages-2Mi", or "hugepages-2Mi" for the whole node. None of their other findings is about a NUMA node.
func completeEarlierFindings(findings []kubelet.Finding) {
	for i := range findings {
		finding := &findings[i]
		if finding.Kind != kubelet.HugepagesOverbooked || finding.Resource != "" {
			continue
		}
		var numa uint16
		if _, err := fmt.Sscanf(finding.Subject, "NUMA %d %s", &numa, &finding.Resource); err == nil {
			finding.NUMA = kubelet.NewIDSet(int(numa))
		} else {
			finding.Resource = kubelet.Resource(finding.Subject)
		}
	}
}

// appendZoneTotals reads the fields of Numa zones that every producer has, for as many as a machine can have.
func appendZoneTotals(all []kubelet.ZoneTotals, zones []cnr.Zone) []kubelet.ZoneTotals {
	for _, zone := range zones {
		if len(all) == kubelet.MaxNUMANodes {
			break
		}
		id, err := strconv.Atoi(zone.Name)
		if zone.Type != cnr.ZoneNUMA || err != nil {
			all = appendZoneTotals(all, zone.Children)
			continue
		}
		totals := kubelet.ZoneTotals{
			NUMA:        id,
			Capacity:    kubelet.AmountsOf(zone.Resources.Capacity),
			Allocatable: kubelet.AmountsOf(zone.Resources.Allocatable),
		}
		for _, allocation := range zone.Allocations {
			pod := kubelet.PodAmounts{Amounts: kubelet.AmountsOf(allocation.Requests)}
			if err := pod.Pod.UnmarshalText([]byte(allocation.Consumer)); err != nil {
				pod.Pod = kubelet.PodRef{PodName: kubelet.PodName{Name: "unnamed"}, UID: kubelet.UnknownUID}
			}
			totals.Pods = append(totals.Pods, pod)
		}
		slices.SortStableFunc(totals.Pods, func(a, b kubelet.PodAmounts) int {
			return kubelet.ComparePodRefs(a.Pod, b.Pod)
		})
		all = append(all, totals)
	}
	return all
}
