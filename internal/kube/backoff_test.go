package kube

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWaitsEndWithinTheRecoveryTargetsAndDiffer(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "", errors.New("changed"))
	for _, c := range []struct {
		err         error
		least, most time.Duration
	}{
		{apierrors.NewTooManyRequests("", 0), time.Second, 1500 * time.Millisecond},
		{conflict, time.Second, 1500 * time.Millisecond},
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

func TestWaitsDoubleFromTheFirstAndStartAgainAfterAReset(t *testing.T) {
	backoff := Backoff{First: time.Second}
	for range 2 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			want := seconds * time.Second
			if got := backoff.UpTo(5 * time.Second); got < want || got > want*3/2 {
				t.Errorf("got a wait of %s, want %s plus jitter", got, want)
			}
		}
		backoff.Reset()
	}
}
