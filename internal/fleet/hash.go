package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"
)

// Hashes returns a digest of the complete fleet, and one of each node. They ignore times. The order
// of objects and the spelling of quantities were already made canonical as the objects were read.
//
// They also ignore the facts that version 2 of the snapshot added to Nodes and running pods, so that
// a snapshot of version 1 does not differ from its cluster only because it lacks them.
func (f *Fleet) Hashes() (total string, nodes []string) {
	nodes = make([]string, len(f.Nodes))
	inParallel(len(nodes), func(i int) { nodes[i] = f.Nodes[i].hash() })
	rest := *f
	rest.Nodes = nil
	rest.Scheduling = Scheduling{}
	rest.Unplaced = podsToHash(f.Unplaced)
	return digest(struct {
		Rest  Fleet
		Nodes []string
	}{rest, nodes}), nodes
}

func (n *Node) hash() string {
	content := Node{Name: n.Name, Pods: podsToHash(n.Pods)}
	if n.Object != nil {
		content.Object = new(*n.Object)
		content.Object.Features = nil
	}
	if n.CNR != nil {
		content.CNR = new(*n.CNR)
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

func podsToHash(pods []Pod) []Pod {
	pods = slices.Clone(pods)
	for i, pod := range pods {
		pods[i].Pinned = nil
		pods[i].TemplateID = ""
		pods[i].Terminating = false
		pods[i].Unready = false
		if pod.Stuck != nil {
			pods[i].Stuck = &Stuck{Reason: pod.Stuck.Reason, Spec: pod.Stuck.Spec}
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
	for i := range f.Quotas {
		f.Quotas[i].Hard = canonical(f.Quotas[i].Hard)
	}
	for i := range f.RuntimeClasses {
		f.RuntimeClasses[i].Overhead = canonical(f.RuntimeClasses[i].Overhead)
	}
	for _, node := range f.Nodes {
		if node.Object != nil {
			node.Object.Capacity = canonical(node.Object.Capacity)
			node.Object.Allocatable = canonical(node.Object.Allocatable)
		}
	}
	for _, template := range f.Templates {
		if template != nil {
			template.restoreQuantities()
		}
	}
	for pod := range f.Pods {
		if pod.Stuck != nil {
			pod.Stuck.Spec = trimSpec(&pod.Stuck.Spec)
		}
	}
}
