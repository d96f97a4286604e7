// Package reporter keeps the objects in the API server equal to what is wanted. It writes and
// does not judge.
package reporter

import (
	"log/slog"
	"time"

	api "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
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
	// Changed is called when an object's Status changes, and Wrote after each write.
	Changed func()
	Wrote   func(Write)
}

// Reporter has a keeper for each object, so that neither waits for the other.
type Reporter struct {
	CNR    *Keeper[cnr.CustomNodeResource]
	NRT    *Keeper[api.NodeResourceTopology]
	Events *Events
}

// New returns a Reporter. Each of its parts is started with its Run.
func New(client *kube.Client, options Options) (*Reporter, error) {
	events, err := newEvents(client, options)
	if err != nil {
		return nil, err
	}
	r := &Reporter{Events: events}
	r.CNR, err = newKeeper[cnr.CustomNodeResource](client, schema.GroupVersionKind{Group: cnr.Group, Version: cnr.Version, Kind: cnr.Kind},
		cnr.Plural, &cnrPlanner{}, events, options)
	if err != nil {
		return nil, err
	}
	r.NRT, err = newKeeper[api.NodeResourceTopology](client, schema.GroupVersionKind{Group: nrt.Group, Version: nrt.Version, Kind: nrt.Kind},
		nrt.Plural, &nrtPlanner{}, events, options)
	return r, err
}

// Want is what an object should be.
type Want[T any] struct {
	// Object is called at most once, on the keeper's goroutine. It returns nil while there is
	// nothing to say.
	Object func() *T
	// Off deletes the object if it is ours.
	Off bool
	// Provisional leaves any published zones as they are.
	Provisional bool
	// Final is written at once, and ends the keeper.
	Final bool
	// NodeUID is the owner's. While it is empty, nothing is created.
	NodeUID types.UID
	// Cause is what changed, and Noticed when.
	Cause   string
	Noticed time.Time
}

// State is how an object stands.
type State string

// The states of an object.
const (
	Waiting   State = "waiting"
	Published State = "published"
	Off       State = "off"
	NoCRD     State = "no CRD"
	Foreign   State = "another producer's"
	Contested State = "contested"
	Failing   State = "failing"
)

// Status is an object's state and, where something is wrong, the cause and the remedy.
type Status struct {
	Kind    string
	State   State
	Problem string
	// Written is the time of the last successful write.
	Written time.Time
}

// Ready reports whether the agent has done all it can for the object.
func (s Status) Ready() bool { return s.State != Waiting && s.State != Failing }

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
