package render

import "testing"

func TestBar(t *testing.T) {
	for used, want := range map[int64]string{
		-1:  "░░░░",
		0:   "░░░░",
		1:   "█░░░",
		50:  "██░░",
		99:  "███░",
		100: "████",
		200: "████",
	} {
		if got := Bar(used, 100, 4); got != want {
			t.Errorf("%d of 100: got %s, want %s", used, got, want)
		}
	}
}
