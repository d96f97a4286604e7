package reporter

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet/codec"
)

// planner knows one kind of object.
type planner[T any] interface {
	// Create returns the body that creates the object.
	Create(want *Want[T]) []byte
	// Patches returns the merge patches that would make the stored object as wanted, in order.
	Patches(stored *kube.Object, want *Want[T]) []request
	// HasForeignZones reports whether the object has zones, and not ours.
	HasForeignZones(stored *kube.Object) bool
	// Adapt learns from a refused write, and reports whether to try again at once.
	Adapt(err error) bool
	// Forget drops what was learnt, since the CRD may have changed.
	Forget()
}

type verb string

const (
	verbCreate      verb = "create"
	verbPatch       verb = "patch"
	verbPatchStatus verb = "patch status"
	verbDelete      verb = "delete"
)

type request struct {
	verb verb
	// body is the object to create, or the members of the patch apart from metadata.
	body []byte
	// metadata is the members of the patch's metadata, if it has any.
	metadata []byte
	strict   bool
}

type requestKey struct {
	verb           verb
	metadata, body uint64
}

func (r request) key() requestKey {
	return requestKey{r.verb, xxhash.Sum64(r.metadata), xxhash.Sum64(r.body)}
}

// plan returns the next write or, if none is due, how the object stands.
func (k *Keeper[T]) plan(stored *kube.Object, want *Want[T]) (next *request, state State, problem string) {
	marked := stored != nil && stored.Labels[codec.ManagedLabel] == "true"
	if marked {
		k.ownUID = stored.UID // and so it stays ours if another writer drops the label
	}
	switch {
	case want != nil && want.Off && marked && stored.DeletionTimestamp == nil:
		return &request{verb: verbDelete}, Off, ""
	case want != nil && want.Off:
		return nil, Off, ""
	case stored != nil && stored.UID != k.ownUID && !k.options.TakeOver && k.planner.HasForeignZones(stored):
		return nil, Foreign, "its zones were written by " + rivalOf(stored) + " and are left alone: stop that producer and pass --take-over, or turn this object off"
	case want == nil || want.Object() == nil:
		return nil, Waiting, "waiting for a whole reading of the kubelet"
	case stored == nil && want.NodeUID == "":
		return nil, Waiting, fmt.Sprintf("waiting for the Node %q, which will own it: check --node-name", k.options.NodeName)
	case stored == nil:
		return &request{verb: verbCreate, body: k.planner.Create(want)}, Waiting, ""
	}
	for _, patch := range k.planner.Patches(stored, want) {
		if k.written != stored.ResourceVersion || !k.ineffective[patch.key()] {
			return &patch, Waiting, ""
		}
	}
	return nil, Published, ""
}

func (k *Keeper[T]) send(ctx context.Context, request *request, stored *kube.Object, want *Want[T]) (err error) {
	write := Write{Time: time.Now(), Kind: k.kind, Verb: string(request.verb), Cause: want.Cause, Bytes: len(request.metadata) + len(request.body)}
	var result metav1.ObjectMeta
	switch request.verb {
	case verbCreate:
		result, err = k.resource.Create(ctx, "", request.body)
	case verbDelete:
		err = k.resource.Delete(ctx, stored)
	default:
		patch := kube.Patch{Name: stored.Name, Body: request.withPrecondition(stored), Strict: request.strict}
		if request.verb == verbPatchStatus {
			patch.Subresource = "status"
		}
		result, err = k.resource.Patch(ctx, patch)
	}
	write.Took, write.Err = time.Since(write.Time), err
	if k.isRepair(stored, want) {
		write.Cause = "repair after " + rivalOf(stored)
	} else {
		write.Latency = time.Since(want.Noticed)
	}
	k.options.Wrote(write)
	if err != nil {
		return err
	}

	if result.ResourceVersion != k.written || k.ineffective == nil {
		k.ineffective = map[requestKey]bool{}
	}
	k.ineffective[request.key()] = true
	k.written, k.writtenAt, k.ownUID, k.unfinished = result.ResourceVersion, time.Now(), result.UID, want
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pace.wrote(time.Now(), k.wants)
	k.wants, k.status.Written = 0, write.Time
	return nil
}

// withPrecondition makes the patch fail if the object has changed since it was read. Every list
// in these objects is replaced whole, so another writer's entries would otherwise be lost.
func (r request) withPrecondition(stored *kube.Object) []byte {
	body := fmt.Appendf(make([]byte, 0, len(r.metadata)+len(r.body)+64), `{"metadata":{"resourceVersion":%q`, stored.ResourceVersion)
	if len(r.metadata) > 0 {
		body = append(append(body, ','), r.metadata...)
	}
	body = append(body, '}')
	if len(r.body) > 0 {
		body = append(append(body, ','), r.body...)
	}
	return append(body, '}')
}
