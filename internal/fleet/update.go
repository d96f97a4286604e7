package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// Update says which of a workload's present pods stay as they are when its manifest is applied.
type Update struct {
	// CountUnset is set if the manifest leaves out replicas, as it does for a workload that an autoscaler scales.
	CountUnset bool
	// Unchanged is set if the cluster's object has the same pod template, and has finished rolling it out.
	Unchanged bool
	// Ordinals is set for a StatefulSet.
	Ordinals *Ordinals

	// AsApplied sets the rest. Kept is the pods that stay, and Replicas does not count them.
	Kept sets.Set[kubelet.PodName]
	// NeedsOldTemplate is set if a pod below the partition is missing, and will be made from an earlier template.
	NeedsOldTemplate bool
}

// Ordinals numbers the pods of a StatefulSet from Start. An update leaves the first Partition of them alone.
type Ordinals struct{ Start, Partition int }

// AsWritten returns the pod template before any LimitRange or RuntimeClass. It must not be changed.
func (w Workload) AsWritten() *corev1.PodTemplateSpec { return &w.template }

// PresentPods returns the workload's pods that are not ending, whether or not they have a node.
func (f *Fleet) PresentPods(w Workload) (pods []*Pod) {
	if w.Owner == "" {
		return nil
	}
	all := Fleet{Nodes: f.AllNodes(), Unplaced: f.Unplaced}
	for pod := range all.Pods {
		if w.Replaces(pod) && !pod.Terminating {
			pods = append(pods, pod)
		}
	}
	return pods
}

// AsApplied returns the part of the workload that needs room once its manifest is applied to the fleet.
func (f *Fleet) AsApplied(w Workload) Workload {
	present := f.PresentPods(w)
	// Each pod of a DaemonSet has the room of its predecessor on that node, whether or not it is replaced.
	if len(present) == 0 || w.OnePerNode {
		return w
	}
	if w.CountUnset {
		w.Replicas = len(present)
	}
	staying := w.podsThatStay(present)
	if w.Ordinals != nil && !w.Unchanged {
		w.NeedsOldTemplate = len(staying) < min(w.Ordinals.Partition, w.Replicas)
	}
	w.Kept = sets.New[kubelet.PodName]()
	for _, pod := range staying {
		w.Kept.Insert(pod.Ref.PodName)
	}
	w.Replicas -= len(staying)
	if w.Unchanged && len(staying) > 0 {
		w.takeRevisionOf(staying[0])
	}
	return w
}

func (w *Workload) podsThatStay(present []*Pod) []*Pod {
	pods := slices.DeleteFunc(slices.Clone(present), func(pod *Pod) bool { return pod.Node == "" || pod.Doomed() })
	count := 0
	if w.Unchanged {
		count = w.Replicas
	} else if w.Ordinals != nil {
		count = min(w.Ordinals.Partition, w.Replicas)
	}
	if w.Ordinals == nil {
		slices.SortStableFunc(pods, CompareForRemoval)
		return pods[max(len(pods)-count, 0):]
	}
	return slices.DeleteFunc(pods, func(pod *Pod) bool {
		name := pod.Ref.Name
		ordinal, err := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
		return err != nil || ordinal < w.Ordinals.Start || ordinal >= w.Ordinals.Start+count
	})
}

// takeRevisionOf lets matchLabelKeys count the pods that stay together with those that are added.
func (w *Workload) takeRevisionOf(pod *Pod) {
	if pod.template == nil {
		return
	}
	added := *w.manifest
	for _, key := range []string{appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey} {
		if revision, found := pod.template.Labels[key]; found {
			added.Labels = labels.Merge(added.Labels, labels.Set{key: revision})
		}
	}
	w.setPod(&added)
}

// Available reports whether a controller counts the pod as one that serves.
func (p *Pod) Available() bool { return p.Phase == corev1.PodRunning && !p.Unready && !p.Terminating }

// CompareForRemoval orders pods as their controller is taken to end them: first those that are not available,
// and then from the highest name down, as a StatefulSet does.
func CompareForRemoval(a, b *Pod) int {
	switch {
	case a.Available() == b.Available():
		return cmp.Or(cmp.Compare(len(b.Ref.Name), len(a.Ref.Name)), cmp.Compare(b.Ref.Name, a.Ref.Name))
	case b.Available():
		return -1
	default:
		return 1
	}
}
