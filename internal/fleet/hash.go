package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"
)

// Hashes returns a digest of the whole fleet, and one of each node. They ignore times; order and
// the spelling of quantities were settled as the objects were read.
func (f *Fleet) Hashes() (whole string, nodes []string) {
	nodes = make([]string, len(f.Nodes))
	inParallel(len(nodes), func(i int) { nodes[i] = f.Nodes[i].hash() })
	rest := *f
	rest.Nodes, rest.Unplaced = nil, timeless(f.Unplaced)
	return digest(struct {
		Rest  Fleet
		Nodes []string
	}{rest, nodes}), nodes
}

func (n *Node) hash() string {
	content := Node{Name: n.Name, Object: n.Object, Pods: timeless(n.Pods)}
	if n.Object != nil {
		// A snapshot of version 1 lacks the features, and must not differ from its cluster for that.
		content.Object = new(*n.Object)
		content.Object.Features = nil
	}
	if n.CNR != nil {
		reading := *n.CNR
		reading.Findings, reading.Rejections = slices.Clone(reading.Findings), slices.Clone(reading.Rejections)
		for i := range reading.Findings {
			reading.Findings[i].Since = time.Time{}
		}
		for i := range reading.Rejections {
			reading.Rejections[i].Created = time.Time{}
		}
		content.CNR = &reading
	}
	return digest(content)
}

func timeless(pods []Pod) []Pod {
	pods = slices.Clone(pods)
	for i, pod := range pods {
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
