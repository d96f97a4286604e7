package reporter

import (
	"context"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/kube"
)

// reportOutage says why the object cannot be watched.
func (k *Keeper[T]) reportOutage(err error, off bool) {
	switch {
	case off:
		k.setStatus(Off, "")
	case apierrors.IsNotFound(err):
		k.setStatus(NoCRD, k.resource.Explain(err))
	case err != nil:
		k.setStatus(Failing, k.resource.Explain(err))
	}
}

// setStatus tells of each change of state once: in the log and, if another writer is the cause,
// in an Event.
func (k *Keeper[T]) setStatus(state State, problem string) {
	k.mu.Lock()
	before := k.status
	k.status.State, k.status.Problem = state, problem
	k.mu.Unlock()
	if before.State == state && before.Problem == problem {
		return
	}
	k.options.Changed()
	if before.State == state {
		return
	}
	level, message := slog.LevelInfo, fmt.Sprintf("%s: %s", k.kind, state)
	if problem != "" {
		level, message = slog.LevelWarn, fmt.Sprintf("%s: %s", k.kind, problem)
	}
	k.options.Log.Log(context.Background(), level, message)
	if state == Foreign || state == Contested {
		k.events.record(k.events.newEvent(k.events.node, corev1.EventTypeWarning, "AnotherWriter", message))
	}
}

// rivalOf names the other writer that changed the object last, as the API server recorded it.
func rivalOf(object *kube.Object) string {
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
