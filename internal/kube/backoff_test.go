package kube

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWaitsEndWithinTheRecoveryTargetsAndDiffer(t *testing.T) {
	for _, c := range []struct {
		err         error
		least, most time.Duration
	}{
		{apierrors.NewTooManyRequests("", 0), time.Second, 1500 * time.Millisecond},
		{apierrors.NewConflict(schema.GroupResource{}, "", errors.New("changed")), time.Second, 1500 * time.Millisecond},
		{errors.New("connection refused"), 2 * time.Second, 3 * time.Second},
		{apierrors.NewServiceUnavailable(""), 2 * time.Second, 3 * time.Second},
		{apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), 54 * time.Second, 59 * time.Second},
		{apierrors.NewNotFound(schema.GroupResource{}, ""), 54 * time.Second, 59 * time.Second},
	} {
		var backoff Backoff
		if first := backoff.After(c.err); first > 150*time.Millisecond {
			t.Errorf("%v: the first wait is %s", c.err, first)
		}
		for range 20 {
			backoff.After(c.err)
		}
		if a, b := backoff.After(c.err), backoff.After(c.err); min(a, b) < c.least || max(a, b) > c.most || a == b {
			t.Errorf("%v: waits of %s and %s", c.err, a, b)
		}
	}
}
