package kubelet

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// gateFiles has a file for each modelled version, which test/oracle/featuregates/write makes from the kubelet's source.
// A line has a feature gate's name, its stage, its default, and the gates that it needs.
//
//go:embed featuregates/*.txt
var gateFiles embed.FS

type featureGate struct {
	stage               string
	onByDefault, locked bool
	needs               []string
}

// featureGates is the gates that one version of the kubelet knows, by name.
type featureGates map[string]featureGate

func featureGatesOf(minor int) featureGates {
	// The file is there for every modelled version, which a test makes sure of.
	text, _ := gateFiles.ReadFile(fmt.Sprintf("featuregates/1.%d.txt", minor))
	gates := featureGates{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		state, locked := strings.CutPrefix(words[2], "always-")
		gates[words[0]] = featureGate{stage: words[1], onByDefault: state == "on", locked: locked, needs: words[3:]}
	}
	return gates
}

// GateCache keeps each version's feature gates, for a caller that checks many kubelets. It is safe for concurrent use.
type GateCache struct{ byMinor sync.Map }

// gatesOf works without a cache too.
func (c *GateCache) gatesOf(minor int) featureGates {
	if c == nil {
		return featureGatesOf(minor)
	}
	gates, found := c.byMinor.Load(minor)
	if !found {
		gates, _ = c.byMinor.LoadOrStore(minor, featureGatesOf(minor))
	}
	return gates.(featureGates)
}

// isOn follows k8s.io/component-base/featuregate: AllAlpha and AllBeta set every gate of their stage that is not named
// itself. A gate that the version does not know is off.
func (g featureGates) isOn(name string, set map[string]bool) bool {
	gate, known := g[name]
	if !known {
		return false
	}
	if on, isSet := set[name]; isSet && !gate.locked {
		return on
	}
	if on, isSet := set["AllAlpha"]; isSet && gate.stage == "alpha" {
		return on
	}
	if on, isSet := set["AllBeta"]; isSet && gate.stage == "beta" {
		return on
	}
	return gate.onByDefault
}

func (c *startCheck) isOn(gate string) bool { return c.gates.isOn(gate, c.FeatureGates) }

// isOff is for the gate of a feature that every modelled version has. The gate goes some time after the feature is
// stable, and the feature is then always on.
func (c *startCheck) isOff(gate string) bool {
	_, known := c.gates[gate]
	return known && !c.isOn(gate)
}

const featureGatesKey = "featureGates"

// needsGate reports a field that is set although its gate is off.
func (c *startCheck) needsGate(gate string, field ...string) {
	_, isStated := c.FeatureGates[gate]
	c.report(StartError{
		Fault: FeatureGateOff, Field: field,
		Expected: fmt.Sprintf("the feature gate %s to be on for %s", gate, Field(field)), Seen: "that gate off",
		Fix: setTo(true, featureGatesKey, gate), Uncertain: !isStated,
	})
}

// checkFeatureGates is SetFromMap in k8s.io/component-base/featuregate.
func (c *startCheck) checkFeatureGates() {
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(c.FeatureGates)) {
		gate, known := c.gates[name]
		switch {
		case !known:
			unknown = append(unknown, name)
		case gate.locked && c.FeatureGates[name] != gate.onByDefault:
			field := Field{featureGatesKey, name}
			c.report(StartError{
				Fault: InvalidValue, Field: field,
				Expected: fmt.Sprintf("%s to be %t, at which 1.%d locks it", field, gate.onByDefault, c.minor),
				Seen:     fmt.Sprint(!gate.onByDefault), Fix: removal(field...),
			})
		}
	}
	c.reportUnknownGates(unknown)

	var unmet []string
	for name, gate := range c.gates {
		if len(gate.needs) > 0 && c.isOn(name) && slices.ContainsFunc(gate.needs, func(needed string) bool { return !c.isOn(needed) }) {
			unmet = append(unmet, name)
		}
	}
	slices.Sort(unmet)
	for _, name := range unmet {
		for _, needed := range c.gates[name].needs {
			if !c.isOn(needed) {
				c.reportDependency(name, needed)
			}
		}
	}
}

// reportDependency keeps to what the user asked for: a gate that is stated to be off takes those that need it along.
func (c *startCheck) reportDependency(name, needed string) {
	if _, isStated := c.FeatureGates[name]; isStated || c.gates[name].locked {
		c.needsGate(needed, featureGatesKey, name)
		return
	}
	c.report(StartError{
		Fault: FeatureGateOff, Field: Field{featureGatesKey, name},
		Expected: fmt.Sprintf("the feature gate %s to be off while %s is", name, needed), Seen: "that gate on by default",
		Fix: setTo(false, featureGatesKey, name), Uncertain: c.FeatureGates[needed],
	})
}

// reportUnknownGates is sure of a gate that has come or gone. A name that no version has may be a distribution's own.
// OpenShift has dozens of those, and its kubelet passes over every gate that it does not know.
func (c *startCheck) reportUnknownGates(names []string) {
	if len(names) == 0 {
		return
	}
	everKnown := map[string]bool{}
	for minor := OldestMinor; minor <= NewestMinor; minor++ {
		for name := range c.host.GateCache.gatesOf(minor) {
			everKnown[strings.ToLower(name)] = true
		}
	}
	mayBeDistribution := slices.ContainsFunc(names, func(name string) bool { return !everKnown[strings.ToLower(name)] })
	for _, name := range names {
		c.report(StartError{
			Fault: UnknownName, Field: Field{featureGatesKey, name},
			Expected: fmt.Sprintf("only feature gates that 1.%d has", c.minor), Seen: quote(name),
			Fix: removal(featureGatesKey, name), Uncertain: mayBeDistribution,
		})
	}
}
