package reporter

import (
	"log/slog"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/report/nrt"
)

// Options is what a Reporter needs.
type Options struct {
	NodeName string
	// TakeOver replaces zones that another producer wrote.
	TakeOver bool
	Log      *slog.Logger
	// Changed is called when an object's Status changes.
	Changed func()
	// Wrote is called after each write, whether or not it succeeded.
	Wrote func(Write)
}

// Reporter has a reconciler for each object, so that a slow write of one barely delays the other.
type Reporter struct {
	CNR    *Reconciler[cnr.CustomNodeResource]
	NRT    *Reconciler[nrtapi.NodeResourceTopology]
	Events *Events
}

// New returns a Reporter. The caller starts each of its parts with that part's Run.
func New(client *kube.Client, options Options) (*Reporter, error) {
	events, err := newEvents(client, options)
	if err != nil {
		return nil, err
	}
	cnrs, err := client.Raw(schema.GroupVersionKind{Group: cnr.Group, Version: cnr.Version, Kind: cnr.Kind}, cnr.Plural)
	if err != nil {
		return nil, err
	}
	nrts, err := client.Raw(schema.GroupVersionKind{Group: nrt.Group, Version: nrt.Version, Kind: nrt.Kind}, nrt.Plural)
	if err != nil {
		return nil, err
	}
	return &Reporter{
		CNR:    newReconciler(cnrs, cnr.Kind, &cnrPlanner{}, events, options),
		NRT:    newReconciler(nrts, nrt.Kind, &nrtPlanner{}, events, options),
		Events: events,
	}, nil
}

// Desired is the desired state of one object.
type Desired[T any] struct {
	// Object is nil while there is nothing to publish. The reconciler calls it, on its own goroutine, only when
	// it plans a write. Every call must return the same object, which is not modified afterwards.
	Object func() *T
	// Off deletes the stored object if it is ours.
	Off bool
	// Provisional leaves a CustomNodeResource's published zones and policy as they are.
	Provisional bool
	// Final is written without pacing, and then Run returns.
	Final bool
	// NodeUID identifies the Node that owns the object. While it is empty, nothing is created.
	NodeUID types.UID
	// Cause says what changed, for the record of writes.
	Cause string
	// Noticed is when the agent noticed that change.
	Noticed time.Time
}

// Write is one request that changed, or tried to change, an object.
type Write struct {
	Time              time.Time
	Kind, Verb, Cause string
	Bytes             int
	Took              time.Duration
	// Latency runs from when the change was noticed. It is zero for a repair.
	Latency time.Duration
	Err     error
}
