package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Digests is the hashes of the bytes that a snapshot stores.
type Digests struct {
	// Hash covers the whole, and Nodes has the hash of each node.
	Hash  string
	Nodes map[string]string
	// Parts has the hash of the objects of each kind, and under PartPods that of the pods without a node.
	Parts map[cluster.Part]string

	taken time.Time
	body  []byte
}

// encoder gives each template its name.
type encoder struct {
	names     map[*corev1.PodTemplateSpec]string
	templates map[string]json.RawMessage
}

func newEncoder(pods iter.Seq[*cluster.Pod]) *encoder {
	e := &encoder{names: map[*corev1.PodTemplateSpec]string{}, templates: map[string]json.RawMessage{}}
	for pod := range pods {
		if pod.Template != nil {
			e.names[pod.Template] = ""
		}
	}
	templates := slices.Collect(maps.Keys(e.names))
	encoded := make([][]byte, len(templates))
	cluster.InParallel(len(templates), func(i int) {
		encoded[i] = plainjson.Encode(templateRecord{templates[i].Labels, templates[i].Spec})
	})
	for i, template := range templates {
		const nameLength = 16
		e.names[template] = digest(encoded[i])[:nameLength]
		e.templates[e.names[template]] = encoded[i]
	}
	return e
}

// Hashes returns the hashes that a snapshot of the cluster would have.
func Hashes(c *cluster.Cluster) Digests { return encode(c, func(int, []byte) {}) }

// encode passes each node's JSON to keep, from several goroutines.
func encode(c *cluster.Cluster, keep func(node int, text []byte)) Digests {
	e := newEncoder(c.Pods)
	result := Digests{Nodes: map[string]string{}, Parts: map[cluster.Part]string{}, taken: c.ReadAt.UTC()}
	stored := body{
		Missing:       c.Missing,
		PodNamespaces: c.PodNamespaces,
		Objects:       map[cluster.Part][]json.RawMessage{},
		Templates:     e.templates,
		Unplaced:      e.podRecords(c.Unplaced, kubelet.PodRef{}),
	}
	for _, kind := range cluster.Kinds() {
		for _, object := range c.Of(kind.Part) {
			stored.Objects[kind.Part] = append(stored.Objects[kind.Part], plainjson.Encode(object))
		}
		result.Parts[kind.Part] = digest(plainjson.Encode(stored.Objects[kind.Part]))
	}
	result.Parts[cluster.PartPods] = digest(plainjson.Encode(stored.Unplaced))
	result.body = plainjson.Encode(stored)
	hashes := make([]string, len(c.Nodes))
	cluster.InParallel(len(c.Nodes), func(i int) {
		text := plainjson.Encode(e.nodeRecord(c.Nodes[i]))
		hashes[i] = digest(text)
		keep(i, text)
	})
	for i, node := range c.Nodes {
		result.Nodes[node.Name] = hashes[i]
	}
	result.Hash = digest([]byte(digest(result.body) + strings.Join(hashes, "")))
	return result
}

// digest hashes stored JSON without the members that are times, which say when something happened and not what the
// cluster is.
func digest(text []byte) string {
	hash := sha256.New()
	for {
		// Every time is stored in UTC.
		before, after, found := bytes.Cut(text, []byte(`Z"`))
		if !found {
			hash.Write(text)
			return hex.EncodeToString(hash.Sum(nil)[:16])
		}
		value := bytes.LastIndexByte(before, '"') + 1
		_, err := time.Parse(time.RFC3339, string(before[value:])+"Z")
		key, isMember := bytes.CutSuffix(before[:value], []byte(`":"`))
		if err != nil || !isMember {
			hash.Write(text[:len(text)-len(after)])
			text = after
			continue
		}
		// A time that is not set is left out with its key, and with one of the commas beside it.
		before, hadComma := bytes.CutSuffix(key[:max(bytes.LastIndexByte(key, '"'), 0)], []byte(","))
		hash.Write(before)
		text = after
		if !hadComma {
			text = bytes.TrimPrefix(after, []byte(","))
		}
	}
}

// RecordOf returns the node as a snapshot stores it.
func RecordOf(node *cluster.Node) NodeRecord {
	return newEncoder((&cluster.Cluster{Nodes: []*cluster.Node{node}}).Pods).nodeRecord(node)
}

func (e *encoder) nodeRecord(node *cluster.Node) NodeRecord {
	record := NodeRecord{Name: node.Name, Pods: e.podRecords(node.Pods, node.Topology().Agent)}
	if node.CNR != nil {
		record.CNR = new(cnrRecord(*node.CNR))
	}
	object := node.Object
	if object == nil {
		return record
	}
	record.Object = &objectRecord{
		UID:            object.UID,
		Labels:         object.Labels,
		Unschedulable:  object.Spec.Unschedulable,
		Taints:         object.Spec.Taints,
		Capacity:       object.Status.Capacity,
		Allocatable:    object.Status.Allocatable,
		Conditions:     map[corev1.NodeConditionType]corev1.ConditionStatus{},
		KubeletVersion: object.Status.NodeInfo.KubeletVersion,
		Provider:       node.Provider(),
		Features:       featuresRecord{Declared: object.Status.DeclaredFeatures, KernelVersion: object.Status.NodeInfo.KernelVersion},
	}
	if features := object.Status.Features; features != nil {
		record.Object.Features.SupplementalGroupsPolicy = ptr.Deref(features.SupplementalGroupsPolicy, false)
	}
	for _, condition := range object.Status.Conditions {
		record.Object.Conditions[condition.Type] = condition.Status
	}
	return record
}

func (e *encoder) podRecords(pods []cluster.Pod, agent kubelet.PodRef) []podRecord {
	records := make([]podRecord, len(pods))
	for i := range pods {
		pod := &pods[i]
		records[i] = podRecord{
			Ref:            pod.Ref,
			Node:           pod.Node,
			Phase:          pod.Phase,
			QoS:            pod.QoS,
			Owners:         pod.Owners,
			requestsRecord: requestsRecord(pod.Requests),
			Allocated:      (*requestsRecord)(pod.Allocated),
			Agent:          pod.Agent,
			Ready:          pod.Ready && (pod.Agent || pod.Ref == agent),
			Pinned:         (*pinnedRecord)(pod.Pinned),
			Started:        pod.Started,
			RemoteDevices:  string(pod.RemoteDevices),
			Resize:         (*resizeRecord)(pod.Resize),
			Template:       e.names[pod.Template],
			Terminating:    pod.Terminating,
			Unready:        pod.Unready,
		}
		for _, port := range pod.Ports {
			records[i].Ports = append(records[i].Ports, portRecord(port))
		}
		if stuck := pod.Stuck; stuck != nil {
			records[i].Stuck = &stuckRecord{stuck.Created.UTC(), stuck.Reason, pod.Template.Spec, stuck.Message}
		}
	}
	return records
}
