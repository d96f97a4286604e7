package cnr

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTaintIsKeyEffectAndLevel(t *testing.T) {
	others := []Taint{
		{Key: "other", Effect: "NoSchedule", QoSLevel: SharedCores},
		{Key: "k", Effect: "NoExecute", QoSLevel: SharedCores},
		{Key: "k", Effect: "NoSchedule", QoSLevel: SystemCores},
	}
	spec, taint := Spec{Taints: slices.Clone(others)}, Taint{Key: "k", Value: "old", Effect: "NoSchedule", QoSLevel: SharedCores}
	if _, found := spec.GetTaint(taint); found {
		t.Error("another taint matched")
	}
	added, later := metav1.Unix(1, 0), metav1.Unix(2, 0)
	if !spec.SetTaint(taint, added) || spec.SetTaint(taint, later) {
		t.Error("only the first setting is a change")
	}
	updated := taint
	if updated.Value = "new"; !spec.SetTaint(updated, later) {
		t.Error("a new value is a change")
	}
	updated.TimeAdded = &added
	if got, _ := spec.GetTaint(taint); !cmp.Equal(got, updated) {
		t.Errorf("got %+v, want %+v", got, updated)
	}
	if !spec.RemoveTaint(taint) || spec.RemoveTaint(taint) || !cmp.Equal(spec.Taints, others) {
		t.Errorf("removal left %+v", spec.Taints)
	}
}
