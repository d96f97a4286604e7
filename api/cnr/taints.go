package cnr

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Matches reports whether both are the same taint. The value is no part of a taint's identity.
func (t Taint) Matches(other Taint) bool {
	return t.Key == other.Key && t.Effect == other.Effect && t.QoSLevel == other.QoSLevel
}

// GetTaint returns the stored taint that matches.
func (s *Spec) GetTaint(like Taint) (taint Taint, found bool) {
	if i := slices.IndexFunc(s.Taints, like.Matches); i >= 0 {
		return s.Taints[i], true
	}
	return Taint{}, false
}

// SetTaint adds a taint or updates its value, and reports whether that changed anything. A
// taint that stays keeps the time at which it was added.
func (s *Spec) SetTaint(taint Taint, now metav1.Time) (changed bool) {
	i := slices.IndexFunc(s.Taints, taint.Matches)
	if i < 0 {
		taint.TimeAdded = &now
		s.Taints = append(s.Taints, taint)
		return true
	}
	changed = s.Taints[i].Value != taint.Value
	s.Taints[i].Value = taint.Value
	return changed
}

// RemoveTaint removes the taint that matches, and reports whether there was one.
func (s *Spec) RemoveTaint(like Taint) (changed bool) {
	before := len(s.Taints)
	s.Taints = slices.DeleteFunc(s.Taints, like.Matches)
	return len(s.Taints) != before
}
