package kube

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Explain turns an error from a request about the resource into one line with the cause and the remedy.
func (r *Resource) Explain(err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("the API server does not serve %s: install the CRD, which the chart and deploy/numascout.yaml include", r.plural)
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("%v; grant the ClusterRole in deploy/numascout.yaml", err)
	case apierrors.IsUnauthorized(err):
		return "the API server does not accept our credentials: check the kubeconfig or the service account token"
	case apierrors.ReasonForError(err) != "":
		return fmt.Sprintf("the API server refused a request for %s: %v", r.plural, err)
	default:
		return fmt.Sprintf("reaching the API server for %s: %v; check that it is up and that no network policy blocks it", r.plural, err)
	}
}

// Problem says why the watch is not current. It is empty if it is.
func (w *Watch[V]) Problem() string {
	snapshot := w.Snapshot()
	if !snapshot.Tried() {
		return "waiting for the API server's first answer"
	}
	return w.resource.Explain(snapshot.Err)
}
