package cnr

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestConditionTimeMovesOnlyOnAChange(t *testing.T) {
	foreign := Condition{Type: "Theirs", Status: "True"}
	status := Status{Conditions: []Condition{foreign}}
	var since metav1.Time
	for i, step := range []struct {
		condition Condition
		changes   bool
	}{
		{Condition{Type: "Ours", Status: "True"}, true},
		{Condition{Type: "Ours", Status: "True"}, false},
		{Condition{Type: "Ours", Status: "False"}, true},
		{Condition{Type: "Ours", Status: "False", Reason: "Why"}, true},
		{Condition{Type: "Ours", Status: "False", Reason: "Why", Message: "so"}, true},
		{Condition{Type: "Ours", Status: "False", Reason: "Why", Message: "so", LastHeartbeatTime: metav1.Unix(99, 0)}, false},
	} {
		now := metav1.Unix(int64(i), 0)
		if step.changes {
			since = now
		}
		if changed := status.SetCondition(step.condition, now); changed != step.changes {
			t.Errorf("step %d: changed = %v", i, changed)
		}
		step.condition.LastHeartbeatTime = since
		if got, found := status.GetCondition("Ours"); !found || got != step.condition {
			t.Errorf("step %d: got %+v, want %+v", i, got, step.condition)
		}
	}
	if !status.RemoveCondition("Ours") || status.RemoveCondition("Ours") {
		t.Error("only the first removal is a change")
	}
	if _, found := status.GetCondition("Ours"); found || !cmp.Equal(status.Conditions, []Condition{foreign}) {
		t.Errorf("left %+v", status.Conditions)
	}
}
