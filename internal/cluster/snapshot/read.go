package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
)

// Is reports whether a document is a snapshot, of any version.
func Is(document documents.Envelope) bool { return document.Group() == Group && document.Kind == Kind }

// IsLargeArray lets a documents.Reader take a snapshot's nodes one by one, so that it never has to buffer them all.
func IsLargeArray(start documents.Envelope, key string) bool {
	var version int
	return key == "nodes" && Is(start) && json.Unmarshal(start.Version, &version) == nil && version <= Version
}

// file leaves the nodes undecoded, so that they can be decoded in parallel.
type file struct {
	header
	body
	earlierBody
	Nodes []json.RawMessage `json:"nodes"`
}

// Read returns the cluster of a snapshot of this version or an earlier one, for Builder.AddSnapshot.
func Read(document documents.Object) (*cluster.Cluster, error) {
	// A newer version may have another shape, so the version is checked before anything is decoded.
	var version int
	if json.Unmarshal(document.Version, &version) == nil && version > Version {
		return nil, fmt.Errorf("it is a snapshot of version %d, and this program reads up to %d: upgrade kubectl-numa",
			version, Version)
	}
	var stored file
	if err := quantity.Unmarshal(document.Raw, &stored); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	if stored.Version < 1 || stored.Nodes == nil {
		return nil, errors.New("the snapshot is truncated or damaged: it has no version or no nodes")
	}
	if document.Members != nil {
		stored.Nodes = document.Members
	}
	c, err := stored.cluster()
	if err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	stored.convert(c)
	return c, nil
}

func (f *file) cluster() (*cluster.Cluster, error) {
	c := &cluster.Cluster{ReadAt: f.Taken, PodNamespaces: f.PodNamespaces}
	objects, err := f.objects()
	if err != nil {
		return nil, err
	}
	c.Objects = cluster.Objects{Missing: f.Missing}.With(objects...)
	templates, err := f.templates()
	if err != nil {
		return nil, err
	}
	c.Unplaced, err = templates.podsOf(f.Unplaced)
	c.Nodes = make([]*cluster.Node, len(f.Nodes))
	faults := make([]error, len(f.Nodes))
	cluster.InParallel(len(f.Nodes), func(i int) {
		c.Nodes[i], faults[i] = templates.nodeOf(f.Nodes[i])
		if faults[i] != nil {
			faults[i] = fmt.Errorf("node %d: %w", i+1, faults[i])
		}
		f.Nodes[i] = nil
	})
	return c, cmp.Or(err, cmp.Or(faults...))
}

func (f *file) objects() (objects []cluster.Object, err error) {
	for _, kind := range cluster.Kinds() {
		for _, raw := range f.Objects[kind.Part] {
			document, err := documents.Item(raw, kind.GroupVersion().String(), kind.Kind)
			var object cluster.Object
			if err == nil {
				object, err = cluster.Decode(document)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", kind.Part, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// templatesByName has a snapshot's templates.
type templatesByName map[string]*corev1.PodTemplateSpec

func (f *file) templates() (templatesByName, error) {
	names := slices.Collect(maps.Keys(f.Templates))
	decoded := make([]*corev1.PodTemplateSpec, len(names))
	faults := make([]error, len(names))
	cluster.InParallel(len(names), func(i int) {
		var record earlierTemplate
		faults[i] = quantity.Unmarshal(f.Templates[names[i]], &record)
		decoded[i] = record.template()
	})
	templates := make(templatesByName, len(names))
	for i, name := range names {
		templates[name] = decoded[i]
	}
	return templates, cmp.Or(faults...)
}

func (templates templatesByName) nodeOf(text []byte) (*cluster.Node, error) {
	var record NodeRecord
	if err := quantity.Unmarshal(text, &record); err != nil {
		return nil, err
	}
	if record.Name == "" {
		return nil, errors.New("it has no name")
	}
	pods, err := templates.podsOf(record.Pods)
	node := &cluster.Node{Name: record.Name, CNR: (*cluster.CNR)(record.CNR), Pods: pods}
	if record.Object != nil {
		node.Object = record.Object.node(record.Name)
	}
	if node.CNR == nil {
		return node, err
	}
	if damage := codec.DiscardDamage(&node.CNR.Node); damage != nil {
		node.CNR.Problem = cmp.Or(node.CNR.Problem, damage.Error())
	}
	return node, err
}

func (r *objectRecord) node(name string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: r.UID, Labels: r.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: r.Unschedulable, Taints: r.Taints},
		Status: corev1.NodeStatus{
			Capacity:         r.Capacity,
			Allocatable:      r.Allocatable,
			DeclaredFeatures: r.Features.Declared,
			Features:         &corev1.NodeFeatures{SupplementalGroupsPolicy: new(r.Features.SupplementalGroupsPolicy)},
			NodeInfo:         corev1.NodeSystemInfo{KubeletVersion: r.KubeletVersion, KernelVersion: r.Features.KernelVersion},
		},
	}
	if r.Provider != "" {
		node.Spec.ProviderID = r.Provider + "://"
	}
	for kind, status := range r.Conditions {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status})
	}
	return node
}

func (templates templatesByName) podsOf(records []podRecord) ([]cluster.Pod, error) {
	pods := make([]cluster.Pod, len(records))
	for i := range records {
		record := &records[i]
		pod := &pods[i]
		*pod = cluster.Pod{
			Ref:           record.Ref,
			Node:          record.Node,
			Phase:         record.Phase,
			QoS:           record.QoS,
			Owners:        record.Owners,
			Template:      templates[record.Template],
			Pinned:        (*admission.PinnedPod)(record.Pinned),
			Started:       record.Started,
			RemoteDevices: cluster.RemoteDevices(record.RemoteDevices),
			Resize:        (*cluster.Resize)(record.Resize),
			Agent:         record.Agent,
			Ready:         record.Ready,
			Unready:       record.Unready,
			Terminating:   record.Terminating,
		}
		// Without its template, a pod's anti-affinity would be passed over in silence.
		if record.Template != "" && pod.Template == nil {
			return nil, fmt.Errorf("the template of the pod %.200q is missing", record.Ref.PodName)
		}
		pod.Requests = admission.Requests(record.requestsRecord)
		pod.Allocated = (*admission.Requests)(record.Allocated)
		for _, port := range record.Ports {
			pod.Ports = append(pod.Ports, admission.HostPort(port))
		}
		if stuck := record.Stuck; stuck != nil {
			pod.Stuck = &cluster.Stuck{Created: stuck.Created, Reason: stuck.Reason, Message: stuck.Message}
			pod.Template = templateOfStuckPod(pod, &stuck.Spec)
		}
	}
	return pods, nil
}
