package config

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Resolved is what a file means for one node at one time.
type Resolved struct {
	Settings Settings
	// Override names the override that won. It is empty if none applies.
	Override string
	// Expires is when the answer may change. It is zero if it never does.
	Expires time.Time
}

// Resolve returns a node's settings. A nil File gives the defaults. A tie is an error, and the
// result then holds only Expires, which is when the tie may end.
func (f *File) Resolve(nodeName string, nodeLabels labels.Set, now time.Time) (Resolved, error) {
	if f == nil {
		return Resolved{Settings: Defaults()}, nil
	}
	var resolved Resolved
	winners := f.byName(nodeName, now)
	remedy := "take the node out of one"
	if len(winners) > 0 {
		resolved.Expires = slices.MinFunc(
			winners,
			func(a, b override) int { return a.expires.Compare(b.expires) },
		).expires
	} else {
		winners = f.byLabels(nodeLabels)
		remedy = "give one a higher priority"
	}
	switch len(winners) {
	case 0:
		resolved.Settings = f.base.normalized()
	case 1:
		resolved.Settings = winners[0].settings.normalized()
		resolved.Override = winners[0].name
	default:
		return resolved, fmt.Errorf(
			"overrides %q and %q tie for node %q: %s",
			winners[0].name,
			winners[1].name,
			nodeName,
			remedy,
		)
	}
	return resolved, nil
}

// Base returns the settings of a node that no override matches.
func (f *File) Base() Settings {
	if f == nil {
		return Defaults()
	}
	return f.base.normalized()
}

// NeedsLabels reports whether the Node's labels can change what Resolve returns.
func (f *File) NeedsLabels() bool {
	return f != nil && slices.ContainsFunc(f.overrides, func(o override) bool { return o.selector != nil })
}

func (f *File) byName(nodeName string, now time.Time) (matches []override) {
	for _, o := range f.overrides {
		if now.Before(o.expires) && slices.Contains(o.nodeNames, nodeName) {
			matches = append(matches, o)
		}
	}
	return matches
}

// byLabels returns the matches that share the highest priority.
func (f *File) byLabels(nodeLabels labels.Set) (best []override) {
	for _, o := range f.overrides {
		switch {
		case o.selector == nil || !o.selector.Matches(nodeLabels):
		case len(best) == 0 || o.priority > best[0].priority:
			best = []override{o}
		case o.priority == best[0].priority:
			best = append(best, o)
		}
	}
	return best
}
