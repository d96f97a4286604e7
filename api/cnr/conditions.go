package cnr

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *Status) conditionIndex(conditionType string) int {
	return slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType })
}

// GetCondition returns the condition of that type.
func (s *Status) GetCondition(conditionType string) (condition Condition, found bool) {
	if i := s.conditionIndex(conditionType); i >= 0 {
		return s.Conditions[i], true
	}
	return Condition{}, false
}

// SetCondition adds or updates a condition, and reports whether that changed anything. Its time
// moves only on a change, so an idle agent writes nothing.
func (s *Status) SetCondition(condition Condition, now metav1.Time) (changed bool) {
	condition.LastHeartbeatTime = now
	i := s.conditionIndex(condition.Type)
	if i < 0 {
		s.Conditions = append(s.Conditions, condition)
		return true
	}
	old := s.Conditions[i]
	if old.Status == condition.Status && old.Reason == condition.Reason && old.Message == condition.Message {
		return false
	}
	s.Conditions[i] = condition
	return true
}

// RemoveCondition removes the condition of that type, and reports whether there was one.
func (s *Status) RemoveCondition(conditionType string) (changed bool) {
	before := len(s.Conditions)
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType })
	return len(s.Conditions) != before
}
