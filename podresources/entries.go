package podresources

import (
	"bytes"
	"encoding/json"

	"github.com/numascout/numascout/kubelet"
)

// rawEntries is a checkpoint's entries by pod UID, each still in JSON.
type rawEntries map[string]json.RawMessage

// entryDecoder decodes the entries of one version of a checkpoint after another. An admission changes the entries
// of one pod, and the others are then not decoded again. The results share their maps, which must not be modified.
type entryDecoder[T any] struct {
	lastRaw rawEntries
	last    kubelet.Entries[T]
}

func (d *entryDecoder[T]) decode(raw rawEntries, decodeOne func([]byte) (map[string]T, error)) (kubelet.Entries[T], error) {
	if raw == nil {
		return nil, nil
	}
	entries := make(kubelet.Entries[T], len(raw))
	for uid, text := range raw {
		if bytes.Equal(text, d.lastRaw[uid]) {
			entries[uid] = d.last[uid]
			continue
		}
		var err error
		if entries[uid], err = decodeOne(text); err != nil {
			return nil, err
		}
	}
	d.lastRaw, d.last = raw, entries
	return entries, nil
}
