package reporter

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Want is a Desired whose object has yet to be built. The fields mean the same as Desired's.
type Want[T any] struct {
	// Object is called at most once, on the reconciler's goroutine.
	Object      func() *T
	Off         bool
	Provisional bool
	Final       bool
	NodeUID     types.UID
	Cause       string
	Noticed     time.Time
}

// Want is SetDesired for an object that has yet to be built.
func (r *Reconciler[T]) Want(want Want[T]) {
	r.SetDesired(Desired[T]{
		build:       want.Object,
		Off:         want.Off,
		Provisional: want.Provisional,
		Final:       want.Final,
		NodeUID:     want.NodeUID,
		Cause:       want.Cause,
		Noticed:     want.Noticed,
	})
}

// ensureBuilt builds the object if it came from a Want.
func (d *Desired[T]) ensureBuilt() {
	if d != nil && d.build != nil && !d.Off {
		d.Object = d.build()
		d.build = nil
	}
}
