package load

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/kubelet"
)

// MaxFileBytes bounds a snapshot or a file of objects.
const MaxFileBytes = 4 << 30

// Files reads snapshots and files of objects as one cluster. Later objects replace earlier ones. Of the query,
// only Templates, LabelsEndedPods, Pods and Sizing count.
func Files(q Query, inputs ...documents.Input) (*cluster.Cluster, error) {
	builder := q.newBuilder()
	for _, in := range inputs {
		passedOver, err := addFile(builder, q, in)
		if err != nil {
			return nil, err
		}
		for _, kind := range slices.Sorted(maps.Keys(passedOver)) {
			objects := "objects"
			if passedOver[kind] == 1 {
				objects = "object"
			}
			builder.AddNote(fmt.Sprintf("%s: passed over %d %s of kind %.40s", in.Name, passedOver[kind], objects, kind))
		}
	}
	return builder.Build(), nil
}

// addFile counts, by kind, the objects for which a cluster has no use.
func addFile(builder *cluster.Builder, q Query, in documents.Input) (passedOver map[string]int, err error) {
	passedOver = map[string]int{}
	var used bool
	var lastKind string
	err = documents.Reader{Limit: MaxFileBytes, IsLargeArray: snapshot.IsLargeArray}.Each(in, func(o documents.Object) error {
		known, err := addObject(builder, q, o)
		used = used || known
		lastKind = o.Kind
		if !known {
			passedOver[o.Kind]++
		}
		if err != nil && !snapshot.Is(o.Envelope) {
			return fmt.Errorf("%s %q: %w", o.Kind, o.Metadata.Name, err)
		}
		return err
	})
	if err == nil && !used && lastKind != "" {
		const wanted = "snapshot, CustomNodeResource, Node or Pod"
		return nil, fmt.Errorf("reading %s: it has no %s (found %.40s): a workload's manifest goes with -f", in.Name, wanted, lastKind)
	}
	return passedOver, err
}

func addObject(builder *cluster.Builder, q Query, o documents.Object) (known bool, err error) {
	switch o.Group() + "/" + o.Kind {
	case snapshot.Group + "/" + snapshot.Kind:
		return true, addSnapshot(builder, q, o)
	case cnr.Group + "/" + cnr.Kind:
		return true, addCNR(builder, o.Raw)
	case "/Node":
		return true, add(o, builder.AddNode)
	case "/Pod":
		return true, add(o, func(pod *corev1.Pod) {
			kubelet.SetDefaultRequests(pod)
			q.add(builder, pod)
		})
	}
	object, err := cluster.Decode(o)
	switch {
	case err != nil:
		return true, err
	case object != nil:
		builder.Add(object)
		return true, nil
	case q.Sizing != nil:
		return addSizingObject(q.Sizing, o)
	}
	return false, nil
}

func addSnapshot(builder *cluster.Builder, q Query, o documents.Object) error {
	stored, err := snapshot.Read(o)
	if err != nil {
		return err
	}
	note, err := q.Pods.CheckSnapshot(stored)
	if err != nil {
		return err
	}
	if note != "" {
		builder.AddNote(note)
	}
	builder.AddSnapshot(stored)
	return nil
}

func add[T any](o documents.Object, to func(*T)) error {
	decoded, err := documents.Decode[T](o)
	if err == nil {
		to(decoded)
	}
	return err
}

// addCNR marks an object that does not decode as damaged, so that it spoils no other. Such an object
// can be stored, since the CRD's schema does not cover the zones below the sockets.
func addCNR(builder *cluster.Builder, raw json.RawMessage) error {
	var object cnr.CustomNodeResource
	damage := quantity.Unmarshal(raw, &object)
	if damage == nil && object.Name != "" {
		builder.AddCNR(&object)
		return nil
	}
	var e documents.Envelope
	if json.Unmarshal(raw, &e) != nil || e.Metadata.Name == "" {
		return documents.ErrNoName
	}
	builder.AddDamagedCNR(e.Metadata.Name, damage)
	return nil
}
