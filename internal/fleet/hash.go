package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// Hashes returns a digest of the complete fleet, and one of each node. They ignore times. The order
// of objects and the spelling of quantities were already made canonical as the objects were read.
func (f *Fleet) Hashes() (total string, nodes []string) {
	templates := f.templateHashes()
	nodes = make([]string, len(f.Nodes))
	inParallel(len(nodes), func(i int) { nodes[i] = f.Nodes[i].hash(templates) })
	rest := *f
	rest.Nodes = nil
	// The templates are hashed with their pods. A copy of a snapshot of version 1 keeps that snapshot's hash.
	rest.Scheduling = Scheduling{LimitRanges: limitRangesToHash(f.LimitRanges), Budgets: f.Budgets}
	rest.Unplaced = podsToHash(f.Unplaced, templates)
	return digest(struct {
		Rest  Fleet
		Nodes []string
	}{rest, nodes}), nodes
}

// templateHashes has a digest for each TemplateID. The ID itself cannot stand for the template: an edit leaves
// it as it was, and a newer Kubernetes library may give the same template another.
func (f *Fleet) templateHashes() map[string]string {
	ids := slices.Collect(maps.Keys(f.Templates))
	digests := make([]string, len(ids))
	inParallel(len(ids), func(i int) { digests[i] = digest(f.Templates[ids[i]]) })
	byID := make(map[string]string, len(ids))
	for i, id := range ids {
		byID[id] = digests[i]
	}
	return byID
}

func (n *Node) hash(templates map[string]string) string {
	content := Node{Name: n.Name, Object: n.Object, Pods: podsToHash(n.Pods, templates)}
	if n.CNR != nil {
		content.CNR = new(*n.CNR)
		content.CNR.AgentSince = time.Time{}
		content.CNR.Findings = slices.Clone(n.CNR.Findings)
		for i := range content.CNR.Findings {
			content.CNR.Findings[i].Since = time.Time{}
		}
		content.CNR.Rejections = slices.Clone(n.CNR.Rejections)
		for i := range content.CNR.Rejections {
			content.CNR.Rejections[i].Created = time.Time{}
		}
	}
	return digest(content)
}

func podsToHash(pods []Pod, templates map[string]string) []Pod {
	pods = slices.Clone(pods)
	for i := range pods {
		pod := &pods[i]
		pod.TemplateID = templates[pod.TemplateID]
		pod.Started = time.Time{}
		if pod.Pinned != nil {
			pod.Pinned = new(*pod.Pinned)
			pod.Pinned.Since = time.Time{}
		}
		if pod.Stuck != nil {
			pod.Stuck = new(*pod.Stuck)
			pod.Stuck.Created = time.Time{}
		}
	}
	return pods
}

func limitRangesToHash(ranges []LimitRange) (same []LimitRange) {
	for _, r := range ranges {
		r.Limits = slices.Clone(r.Limits)
		for i := range r.Limits {
			item := &r.Limits[i]
			item.Min = canonical(item.Min)
			item.Max = canonical(item.Max)
			item.Default = canonical(item.Default)
			item.DefaultRequest = canonical(item.DefaultRequest)
			item.MaxLimitRequestRatio = canonical(item.MaxLimitRequestRatio)
		}
		same = append(same, r)
	}
	return same
}

// asVersion1 returns the fleet without the facts that a snapshot of version 1 lacks.
func (f *Fleet) asVersion1() *Fleet {
	old := *f
	old.Scheduling = Scheduling{FromVersion1: true}
	old.DeviceClasses = nil
	old.Missing = slices.DeleteFunc(slices.Clone(f.Missing), func(part Part) bool {
		return part == PartDeviceClasses || part == PartLimitRanges || part == PartBudgets
	})
	old.Unplaced = podsAsVersion1(f.Unplaced)
	old.Nodes = make([]*Node, len(f.Nodes))
	for i, node := range f.Nodes {
		old.Nodes[i] = new(*node)
		old.Nodes[i].Pods = podsAsVersion1(node.Pods)
		if node.Object != nil {
			old.Nodes[i].Object = new(*node.Object)
			old.Nodes[i].Object.Features = nil
		}
		if node.CNR != nil {
			old.Nodes[i].CNR = new(*node.CNR)
			old.Nodes[i].CNR.Agent = kubelet.PodRef{}
			old.Nodes[i].CNR.Coverage = kubelet.Coverage{}
		}
	}
	return &old
}

func podsAsVersion1(pods []Pod) []Pod {
	pods = slices.Clone(pods)
	for i := range pods {
		pod := &pods[i]
		pod.Pinned = nil
		pod.TemplateID = ""
		pod.Terminating = false
		pod.Unready = false
		if pod.Stuck != nil {
			pod.Stuck = new(*pod.Stuck)
			pod.Stuck.Message = ""
		}
	}
	return pods
}

func digest[T any](content T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(content) // these types always encode, and a hash takes any write
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// RestoreQuantities gives the quantities of a decoded snapshot their canonical spelling again.
// A Quantity does not keep it: one that was written as 1000000000 is printed as 1G once it is parsed.
func (f *Fleet) RestoreQuantities() {
	for _, quota := range f.Quotas {
		makeCanonical(quota.Hard)
	}
	for _, class := range f.RuntimeClasses {
		makeCanonical(class.Overhead)
	}
	for _, node := range f.Nodes {
		if node.Object != nil {
			makeCanonical(node.Object.Capacity)
			makeCanonical(node.Object.Allocatable)
		}
	}
	for _, template := range f.Templates {
		if template != nil {
			restoreQuantitiesOf(&template.Spec)
		}
	}
	for pod := range f.Pods {
		if pod.Stuck != nil {
			restoreQuantitiesOf(&pod.Stuck.Spec)
		}
	}
}

func restoreQuantitiesOf(spec *corev1.PodSpec) {
	makeCanonical(spec.Overhead)
	for container := range kubelet.ContainersOf(spec) {
		makeCanonical(container.Resources.Requests)
		makeCanonical(container.Resources.Limits)
	}
	if spec.Resources != nil {
		makeCanonical(spec.Resources.Requests)
		makeCanonical(spec.Resources.Limits)
	}
}
