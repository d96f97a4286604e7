package podresources

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// setup returns what the kubelet runs with. It is empty if that is not known.
func (r ConfigReading) setup() kubelet.EncodedSetup {
	running := r.file.startup()
	if running == nil || running.Undecodable != "" {
		return ""
	}
	// See parseRecordedConfigz: an older capture was trimmed of the reservations too.
	if r.Source == kubelet.FromConfigz && r.file.AllowedUnsafeSysctls == nil {
		return ""
	}
	files := r.file
	setup := kubelet.SetupFromFiles(running.Settings)
	setup.FlagsUnknown = files.FlagsUnread || !files.SetByFlags.NoOthers
	if r.Source == kubelet.FromConfigz {
		var stated *kubelet.Settings
		if r.Startup != nil && r.Startup.Undecodable == "" {
			stated = &r.Startup.Settings
		}
		files = cmp.Or(r.onDisk, unknownFiles())
		setup = kubelet.SetupFromConfigz(running.Settings, stated)
	}
	setup.FromFlags = sortedFields(setup.FromFlags, files.FromFlags)
	setup.FromDropIns = files.FromDropIns
	return setup.Encode()
}

// fieldsOf returns the fields that a JSON object sets, as a kubelet.Setup names them.
func fieldsOf(object []byte) (fields []kubelet.Field) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // The callers have decoded or encoded it already.
	for key, value := range members {
		var gates map[string]json.RawMessage
		if key != "featureGates" || json.Unmarshal(value, &gates) != nil {
			fields = append(fields, kubelet.Field{key})
		}
		for gate := range gates {
			fields = append(fields, kubelet.Field{key, gate})
		}
	}
	return fields
}

func sortedFields(lists ...[]kubelet.Field) []kubelet.Field {
	fields := slices.Concat(lists...)
	slices.SortFunc(fields, slices.Compare)
	return slices.CompactFunc(fields, slices.Equal)
}
