package configchange

import (
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	k8sjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Kubelet is a running kubelet, whose version must be known.
type Kubelet struct {
	kubelet.Setup
	Host kubelet.Host
}

// Attempt is what comes of starting a kubelet with a change.
type Attempt struct {
	// Settings is what the kubelet starts with. It means nothing if there are Errors.
	Settings kubelet.Settings
	// Errors also has those that show only once the earlier ones are mended. An error is Uncertain only if it rests on a
	// list of names to which this build of the kubelet may have added.
	Errors []kubelet.StartError
	// Mended is the change with all the fixes of Errors. It is nil unless the kubelet starts with that.
	Mended *Change
	// Overridden is the fields that the change sets, and that the kubelet takes from a flag or from a drop-in. Settings
	// has the change's values for them.
	Overridden []kubelet.Field
}

// maxRoundsOfFixes is more than the longest chain of feature gates that need each other.
const maxRoundsOfFixes = 16

// Try says whether the kubelet starts with the change, apart from its checkpoints.
func (k *Kubelet) Try(change Change) Attempt {
	attempt := Attempt{Errors: slices.Clone(change.faults)}
	if slices.ContainsFunc(change.faults, hasNoFix) {
		return attempt
	}
	for range maxRoundsOfFixes {
		settings, err := k.settingsAfter(change)
		if err != nil {
			attempt.Errors = append(attempt.Errors, undecodable(err))
			return attempt
		}
		attempt.Settings, attempt.Overridden = settings, k.overridden(change, settings)
		found := k.startErrors(settings)
		if len(found) == 0 {
			change.faults = nil
			attempt.Mended = &change
			return attempt
		}
		// A fix can end or alter the later errors, so only the first is made before all is checked again.
		first := slices.IndexFunc(found, func(e kubelet.StartError) bool { return e.Fix != nil })
		if first < 0 || slices.ContainsFunc(attempt.Errors, isLike(found[first])) {
			attempt.Errors = append(attempt.Errors, slices.DeleteFunc(found, func(e kubelet.StartError) bool {
				return slices.ContainsFunc(attempt.Errors, isLike(e))
			})...)
			return attempt
		}
		for _, e := range found[first:] {
			// Removals and names of gates stand alone, and a file can have dozens of them.
			if e.Fix != nil && (e.Fault == found[first].Fault && e.Fix.Field[0] == "featureGates" || isLike(found[first])(e)) {
				attempt.Errors = append(attempt.Errors, e)
				change = change.With(*e.Fix)
			}
		}
	}
	return attempt
}

func hasNoFix(e kubelet.StartError) bool { return e.Fix == nil }

func isLike(e kubelet.StartError) func(kubelet.StartError) bool {
	return func(other kubelet.StartError) bool {
		return other.Expected == e.Expected && other.Seen == e.Seen && slices.Equal(other.Field, e.Field)
	}
}

func (k *Kubelet) settingsAfter(change Change) (kubelet.Settings, error) {
	var file struct {
		kubelet.Settings
		MergeDefaultEvictionSettings bool `json:"mergeDefaultEvictionSettings"`
	}
	present := plainjson.Encode(k.Settings)
	if !change.Whole {
		merged, err := jsonpatch.MergePatch(present, change.With().text)
		if err == nil {
			err = k8sjson.UnmarshalCaseSensitivePreserveInts(merged, &file)
		}
		return file.Settings, err
	}
	// What flags and drop-ins set outlasts the main file.
	for _, field := range slices.Concat(k.FromFlags, k.FromDropIns) {
		value, stated := field.ValueIn(present), field.ValueIn(change.text)
		if len(field) > 0 && value != nil && (stated == nil || string(stated) == "null") {
			change = change.With(kubelet.Fix{Field: field, Value: string(value)})
		}
	}
	err := k8sjson.UnmarshalCaseSensitivePreserveInts(change.text, &file)
	return file.WithEvictionDefaults(file.MergeDefaultEvictionSettings), err
}

func (k *Kubelet) overridden(change Change, after kubelet.Settings) []kubelet.Field {
	stronger := k.FromFlags
	if change.Whole {
		stronger = slices.Concat(k.FromFlags, k.FromDropIns)
	}
	if len(stronger) == 0 {
		return nil
	}
	return slices.DeleteFunc(after.FieldsDifferingFrom(k.Settings), func(field kubelet.Field) bool {
		return !field.IsAmong(stronger) || field.ValueIn(change.text) == nil
	})
}

// startErrors passes over the unknown names that the kubelet runs with now, such as OpenShift's feature gates.
func (k *Kubelet) startErrors(settings kubelet.Settings) []kubelet.StartError {
	isOfName := func(e kubelet.StartError) bool { return e.Fault == kubelet.UnknownName }
	found := kubelet.StartupConfig{Settings: settings}.StartErrors(k.Host)
	var excused []kubelet.StartError
	if slices.ContainsFunc(found, isOfName) {
		excused = kubelet.StartupConfig{Settings: k.Settings}.StartErrors(k.Host)
		excused = slices.DeleteFunc(excused, func(e kubelet.StartError) bool { return !isOfName(e) })
	}
	found = slices.DeleteFunc(found, func(e kubelet.StartError) bool { return slices.ContainsFunc(excused, isLike(e)) })
	minor, _ := kubelet.Config{Version: k.Host.Version}.MinorVersion()
	for i := range found {
		// The settings include the flags, so no flag can explain an error away.
		found[i].Uncertain = isOfName(found[i]) && (len(excused) > 0 || minor > kubelet.NewestMinor)
	}
	return found
}

// HoldsFor reports whether the attempt would be the same on a machine that differs only in its amounts of memory.
func (a *Attempt) HoldsFor(machine kubelet.Machine) bool {
	dependsOnMachine := func(e kubelet.StartError) bool {
		return e.Fault == kubelet.WrongForHost && e.Field[len(e.Field)-1] == string(kubelet.Memory)
	}
	if a.Settings.ReservesShareOfMemory() || slices.ContainsFunc(a.Errors, dependsOnMachine) {
		return false
	}
	capacity := machine.MemoryCapacity()
	return kubelet.Value(a.Settings.Reservation(kubelet.Memory, capacity, 0)) <= capacity
}
