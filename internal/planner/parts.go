package planner

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/affinity"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
)

// maxParts bounds the parts of one workload. It is several times the largest StatefulSets that we know of.
const maxParts = 5000

// addParts splits a workload into the sets of its pods that are alike.
func (p *problem) addParts(parent int) {
	w := &p.workloads[parent]
	candidate := p.candidateOf(w)
	specKey := specKeyOf(w)
	var parts []*part
	add := func(pod workload.Workload, rule volumes.Rule) *part {
		added := &part{Workload: pod, index: len(p.parts), parent: parent, volumes: rule, candidate: candidate, specKey: specKey}
		p.parts = append(p.parts, added)
		p.unchecked = append(p.unchecked, rule.Unchecked...)
		parts = append(parts, added)
		return added
	}
	ownLabels := p.selectedOwnLabels(w)
	mayDiffer := w.Replicas > 0 && (ownLabels != nil || w.Ordinals != nil && len(w.ClaimTemplates) > 0)
	if mayDiffer && w.Replicas > maxParts {
		mayDiffer = false
		remark := fmt.Sprintf("the volumes and labels of each pod are checked for at most %d pods of %s", maxParts, w.Name)
		p.unchecked = append(p.unchecked, kinds.Unchecked{Name: w.Name, Remark: remark, MayMakeRoom: true})
	}
	// The pods whose claims are all new share one rule, since making it takes a pass over the class's PersistentVolumes.
	withNewClaims := p.volumesOf(w, -1)
	if !mayDiffer {
		add(*w, withNewClaims)
		p.partsOf = append(p.partsOf, parts)
		return
	}
	byKey := map[string]*part{}
	for index := range w.NewIndexes {
		rule := withNewClaims
		if volumes.HasOwnClaims(&p.Objects, w, index) {
			rule = p.volumesOf(w, index)
		}
		own := labels.Set{}
		for _, key := range ownLabels {
			own[key] = w.LabelsOf(index)[key]
		}
		key := rule.Key + own.String()
		if byKey[key] == nil {
			pod := *w
			if ownLabels != nil {
				pod = w.Edited(func(pod *corev1.Pod) { pod.Labels = labels.Merge(pod.Labels, own) })
			}
			byKey[key] = add(pod, rule)
		}
		byKey[key].indexes = append(byKey[key].indexes, index)
		byKey[key].Replicas = len(byKey[key].indexes)
	}
	p.partsOf = append(p.partsOf, parts)
}

// isGone reports whether a pod of the cluster has ended in this what-if.
func (p *problem) isGone(pod *cluster.Pod) bool {
	if p.goneNames == nil {
		p.goneNames = sets.New[kubelet.PodName]()
		for _, gone := range slices.Concat(p.gone, p.Displaced) {
			p.goneNames.Insert(gone.Ref.PodName)
		}
	}
	return pod.Terminating || p.goneNames.Has(pod.Ref.PodName)
}

// selectedOwnLabels returns the keys of the labels that differ between the workload's pods, and that some rule reads.
func (p *problem) selectedOwnLabels(w *workload.Workload) []string {
	if w.LabelsOf == nil {
		return nil
	}
	read := sets.New[string]()
	for i := range p.workloads {
		read.Insert(affinity.KeysReadBy(p.workloads[i].Spec())...)
	}
	for _, node := range p.nodes {
		for i := range node.Pods {
			if template := node.Pods[i].Template; template != nil && template.Spec.Affinity != nil {
				read.Insert(affinity.KeysReadBy(&template.Spec)...)
			}
		}
	}
	if selected := read.Intersection(sets.KeySet(w.LabelsOf(0))); len(selected) > 0 {
		return sets.List(selected)
	}
	return nil
}

// partWith returns the part that has the workload's pod of that index, or nil if that pod needs no room.
func (p *problem) partWith(parent, index int) *part {
	for _, part := range p.partsOf[parent] {
		if part.indexes == nil || slices.Contains(part.indexes, index) {
			return part
		}
	}
	return nil
}

func specKeyOf(w *workload.Workload) string {
	pod := corev1.Pod{Spec: cluster.TrimSpec(w.Spec()), Status: w.Created().Status}
	pod.Annotations = w.Created().Annotations
	pod.Labels = labels.Set{corev1.LabelOSStable: w.Labels()[corev1.LabelOSStable]}
	spec := &pod.Spec
	spec.NodeName = w.Spec().NodeName
	if len(spec.ResourceClaims) > 0 {
		pod.Namespace, pod.Name = w.Namespace, w.Pending
	}
	spec.Volumes, spec.TopologySpreadConstraints = nil, nil
	if spec.Affinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	for container := range kubelet.ContainersOf(spec) {
		container.Name = ""
	}
	// The generated encoder sorts maps, and has no way to fail on these fields.
	encoded, _ := pod.Marshal()
	sum := sha256.Sum256(fmt.Append(encoded, w.MayTolerate != nil))
	return string(sum[:])
}
