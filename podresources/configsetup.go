package podresources

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/numascout/numascout/internal/plainjson"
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
	setup.Digests = files.Digests
	if setup.FlagsUnknown && r.Source == kubelet.FromConfigz {
		// The files were not read, so only the kubelet's answer tells which values are in use.
		setup.Digests = r.file.Digests
	}
	return setup.Encode()
}

// keptOf returns those of the fields that the file has a value or a digest of. A drop-in's other keys can be any text,
// and so are not published.
func (f *configFile) keptOf(fields []kubelet.Field) []kubelet.Field {
	kept := fieldsOf(plainjson.Encode(kubelet.Settings{ResourceSettings: f.resourceSettings(), GeneralSettings: f.GeneralSettings}))
	for _, unmodelled := range kubelet.UnmodelledFields() {
		if f.Digests[unmodelled.Field.String()] != "" {
			kept = append(kept, unmodelled.Field[:1])
		}
	}
	return slices.DeleteFunc(fields, func(field kubelet.Field) bool { return !field.IsAmong(kept) })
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
