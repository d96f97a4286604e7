package reporter

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/kube"
)

// State says whether an object is published and, if it is not, why.
type State string

// The states of an object.
const (
	Waiting       State = "waiting"
	Published     State = "published"
	Off           State = "off"
	NoCRD         State = "no CRD"
	OtherProducer State = "another producer's"
	Contested     State = "contested"
	Failing       State = "failing"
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

// Status returns the object's current status.
func (r *Reconciler[T]) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// reportOutage says why the object cannot be watched.
func (r *Reconciler[T]) reportOutage(err error, off bool) {
	switch {
	case off:
		r.setStatus(Off, "")
	case apierrors.IsNotFound(err):
		r.setStatus(NoCRD, r.resource.Explain(err))
	case err != nil:
		r.setStatus(Failing, r.resource.Explain(err))
	}
}

// setStatus records the status. It logs each change of state once, and also records an Event if
// another manager is the cause.
func (r *Reconciler[T]) setStatus(state State, problem string) {
	r.mu.Lock()
	before := r.status
	r.status.State = state
	r.status.Problem = problem
	r.mu.Unlock()
	if before.State == state && before.Problem == problem {
		return
	}
	r.options.Changed()
	if before.State == state {
		return
	}
	level := slog.LevelInfo
	message := fmt.Sprintf("%s: %s", r.kind, state)
	if problem != "" {
		level = slog.LevelWarn
		message = fmt.Sprintf("%s: %s", r.kind, problem)
	}
	r.options.Log.Log(context.Background(), level, message)
	if state == OtherProducer || state == Contested {
		r.events.record(r.events.newEvent(r.events.node, corev1.EventTypeWarning, "AnotherWriter", message))
	}
}

// otherManager names the field manager, other than us, that changed the object last.
func otherManager(object *kube.Object) string {
	if object == nil {
		return "a writer that deletes it"
	}
	var latest metav1.ManagedFieldsEntry
	for _, entry := range object.ManagedFields {
		if entry.Manager != kube.FieldManager && (latest.Time == nil || !entry.Time.Before(latest.Time)) {
			latest = entry
		}
	}
	if latest.Manager == "" {
		return "another writer"
	}
	return fmt.Sprintf("%q", latest.Manager)
}
