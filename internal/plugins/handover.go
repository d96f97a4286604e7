package plugins

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/plainjson"
)

// This file carries the plugins' answers from one pod of the agent to the next. The state directory ends with the pod,
// and the agent may write nowhere on the host. So an agent that stops leaves the answers in an annotation of its object.

// maxHandoverBytes leaves room for the other annotations, within the API server's limit of 256 KiB for them all.
const maxHandoverBytes = 64 << 10

// Handover returns the answers as a text for Inherit, or "" if there are none. It leaves out those that do not fit.
func (h *Host) Handover() string {
	saved := h.registry.export()
	kept := savedAnswers{}
	room := maxHandoverBytes
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		if size := len(plainjson.Encode(savedAnswers{name: saved[name]})); size <= room {
			kept[name] = saved[name]
			room -= size
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return string(plainjson.Encode(kept))
}

// Inherit takes an earlier agent's Handover. The next Snapshot has its answers, unless there are later ones.
func (h *Host) Inherit(handover string) {
	if handover == "" {
		return
	}
	var saved savedAnswers
	if err := json.Unmarshal([]byte(handover), &saved); err != nil {
		h.log.Warn("the plugins' answers that the last agent left are damaged; they return as the plugins answer", "error", err)
		return
	}
	h.registry.restore(saved, time.Now())
}
