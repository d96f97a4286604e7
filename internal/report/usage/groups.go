package usage

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/api/cnr"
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
		for _, holder := range node.Allocations.Pods {
			dedicated[holder.Pod] = !holder.CPUs().IsEmpty()
		}
	}
	found, known := make(groups, len(pods)), cnr.QoSLevels()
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

// level counts a cgroup whose pod the API server does not show as shared.
func (g groups) level(uid string) cnr.QoSLevel { return cmp.Or(g[uid].level, cnr.SharedCores) }

func (g groups) measured(level cnr.QoSLevel, sample *kubelet.UsageSample) (names []kubelet.PodName) {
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
