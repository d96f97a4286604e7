package usage

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// groups has each pod's QoS group, by the kubelet's UID.
type groups map[string]member

type member struct {
	name  kubelet.PodName
	level cnr.QoSLevel
}

func newGroups(pods []kubelet.Pod, node kubelet.Node) groups {
	dedicated := map[kubelet.PodRef]bool{}
	if node.Allocations != nil {
		for _, assignment := range node.Allocations.Pods {
			dedicated[assignment.Pod] = !assignment.CPUs().IsEmpty()
		}
	}
	found := make(groups, len(pods))
	known := cnr.QoSLevels()
	for _, pod := range pods {
		level := cnr.SharedCores
		if annotated := cnr.QoSLevel(pod.QoSLevel); slices.Contains(known, annotated) {
			level = annotated
		} else if dedicated[pod.Ref] {
			level = cnr.DedicatedCores
		}
		found[pod.KubeletUID] = member{pod.Ref.PodName, level}
	}
	return found
}

// level returns the pod's QoS group. A pod that the API server does not show counts as shared.
func (g groups) level(uid string) cnr.QoSLevel { return cmp.Or(g[uid].level, cnr.SharedCores) }

// measured returns, in order, the pods of a QoS group that the sample covers.
func (g groups) measured(level cnr.QoSLevel, sample *hoststate.UsageSample) (names []kubelet.PodName) {
	for uid := range sample.Containers {
		if g[uid].level == level {
			names = append(names, g[uid].name)
		}
	}
	slices.SortFunc(names, func(a, b kubelet.PodName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(names)
}
