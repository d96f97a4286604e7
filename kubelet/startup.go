package kubelet

import (
	"cmp"
	"fmt"
	"slices"

	configapi "k8s.io/kubelet/config/v1beta1"
	k8sjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/api/quantity"
)

// StartupConfig is what the kubelet's configuration file and drop-ins say, and so what it will start
// with. Its flags may replace any of it.
type StartupConfig struct {
	// Config is Settings as admission reads them. It leaves out what is not valid.
	Config   Config   `json:"settings"`
	Settings Settings `json:"stated,omitzero"`
	// Undecodable says why the kubelet cannot decode its files. If it is set, the rest is empty.
	Undecodable string `json:"undecodable,omitempty"`
}

// Host is what decides, beside its settings, whether a kubelet starts. What is not known is left empty, and the rules
// that need it are passed over.
type Host struct {
	Machine Machine
	// Version is the kubelet's, such as v1.34.3.
	Version  string
	CgroupV1 bool
	SwapIsOn bool
	// GateCache is optional.
	GateCache *GateCache
}

// StartErrors returns every reason in the settings for which the kubelet would not start on the host. The kubelet's own
// log has only the first that it meets. If its version is not known, the errors are those that every modelled version
// has. CheckpointErrors has the other reasons.
func (c StartupConfig) StartErrors(host Host) []StartError {
	if c.Undecodable != "" {
		return []StartError{{Fault: Undecodable, Expected: "a configuration that it can decode", Seen: c.Undecodable}}
	}
	if minor, known := (Config{Version: host.Version}).MinorVersion(); known {
		modelled := min(max(minor, OldestMinor), NewestMinor)
		errs := c.Settings.startErrors(host, modelled)
		for i := range errs {
			restsOnVersion := errs[i].Fault == UnknownName || errs[i].Fault == FeatureGateOff
			errs[i].Uncertain = errs[i].Uncertain || restsOnVersion && modelled != minor
		}
		return errs
	}
	errs := c.Settings.startErrors(host, NewestMinor)
	for minor := OldestMinor; minor < NewestMinor && len(errs) > 0; minor++ {
		ofOlder := c.Settings.startErrors(host, minor)
		errs = slices.DeleteFunc(errs, func(e StartError) bool {
			return !slices.ContainsFunc(ofOlder, func(other StartError) bool { return slices.Equal(e.Field, other.Field) })
		})
	}
	return errs
}

// TakesTopologyPolicy reports whether a kubelet of a known version starts with these settings, given that it does with
// the same but for the topology policy and scope. It makes only the checks that read those two.
func (s Settings) TakesTopologyPolicy(host Host) bool {
	minor, _ := Config{Version: host.Version}.MinorVersion()
	c := s.newStartCheck(host, min(max(minor, OldestMinor), NewestMinor))
	c.checkTopologyManager()
	c.checkCPUManager()
	return len(c.errors) == 0
}

// startCheck is one version's check of the settings.
type startCheck struct {
	*Settings
	host   Host
	minor  int
	gates  featureGates
	errors []StartError
}

func (s *Settings) newStartCheck(host Host, minor int) startCheck {
	return startCheck{Settings: s, host: host, minor: minor, gates: host.GateCache.gatesOf(minor)}
}

// startErrors puts first what this project's users are likeliest to have changed.
func (s Settings) startErrors(host Host, minor int) []StartError {
	c := s.newStartCheck(host, minor)
	c.checkTopologyManager()
	c.checkCPUManager()
	c.checkMemoryManager()
	c.checkReservations()
	c.checkFeatureGates()
	c.checkEviction()
	c.checkEnforcement()
	c.checkCgroups()
	c.checkSwap()
	c.checkMemoryProtection()
	c.checkRanges()
	c.checkPods()
	c.checkShutdown()
	c.checkImages()
	c.checkServers()
	c.checkLogs()
	return c.errors
}

// maxStartErrors bounds the work and the report for a file that has thousands of wrong entries.
const maxStartErrors = 100

func (c *startCheck) report(e StartError) {
	if len(c.errors) < maxStartErrors {
		c.errors = append(c.errors, e)
	}
}

// invalid reports a value that is wrong in itself.
func (c *startCheck) invalid(seen, expected string, field ...string) {
	c.report(StartError{Fault: InvalidValue, Field: field, Expected: fmt.Sprint(Field(field), " to be ", expected), Seen: seen})
}

// checkChoice reports whether the value is one of the choices.
func checkChoice[T ~string](c *startCheck, value T, choices []T, field ...string) bool {
	if slices.Contains(choices, value) {
		return true
	}
	e := StartError{
		Fault: InvalidValue, Field: field, Expected: fmt.Sprint(Field(field), " to be ", anyOf(choices)), Seen: quote(value),
	}
	if choice, found := intendedValue(value, choices); found {
		e.Fix = setTo(choice, field...)
	}
	c.report(e)
	return false
}

// checkName reports whether the key of a map is one of the names.
func checkName[T ~string](c *startCheck, key T, names []T, field string) bool {
	if slices.Contains(names, key) {
		return true
	}
	e := StartError{
		Fault: UnknownName, Field: Field{field, string(key)}, Expected: "only " + anyOf(names) + " in " + field, Seen: quote(key),
	}
	if name, found := Intended(key, names); found {
		e.Expected = fmt.Sprintf("the spelling %s in %s", name, field)
	}
	c.report(e)
	return false
}

// PolicyDiffers reports whether a manager would reject a checkpoint for being of another policy
// (restoreState in cm/cpumanager/state and cm/memorymanager/state). A policy that is not set is none.
func PolicyDiffers(configured, recorded Manager) bool {
	return (configured == ManagerOn) != (recorded == ManagerOn)
}

// CheckpointErrors returns why the CPU manager and the memory manager would reject their checkpoints under these
// settings. It is for settings that have no StartErrors.
func (c StartupConfig) CheckpointErrors(host Host, checkpoints Checkpoints) (cpu, memory *StateError) {
	node := Node{Machine: host.Machine, Config: c.Config}
	node.Config.Version = host.Version
	// The settings are taken to be complete, so what they leave out has its default.
	node.Config.Policy = cmp.Or(node.Config.Policy, PolicyNone)
	node.Config.CPUOptionsUnknown = false
	switch saved := checkpoints.CPU; {
	case saved == nil:
	case PolicyDiffers(c.Config.CPUManager, saved.Manager):
		cpu = &StateError{Fault: PolicyChanged}
	case node.Config.ReservedCPUs.IsEmpty():
		cpu = saved.validateReservedCount(node, c.Settings.reservedCPUCount(node.Config))
	default:
		cpu = saved.ValidateState(node)
	}
	switch saved := checkpoints.Memory; {
	case saved == nil:
	case PolicyDiffers(c.Config.MemoryManager, saved.Manager):
		memory = &StateError{Fault: PolicyChanged}
	default:
		memory = saved.ValidateState(node)
	}
	return cpu, memory
}

// CheckDecodes returns why a kubelet could not decode a configuration file, which is given as JSON. Like the kubelet,
// it passes over a key that it does not know.
func CheckDecodes(text []byte) error {
	if err := quantity.Check[configapi.KubeletConfiguration](text, quantity.MaxLength); err != nil {
		return err
	}
	var config configapi.KubeletConfiguration
	if err := k8sjson.UnmarshalCaseSensitivePreserveInts(text, &config); err != nil {
		return err
	}
	// Our own copies of a file have no apiVersion.
	if wanted := configapi.SchemeGroupVersion.String(); config.APIVersion != "" && config.APIVersion != wanted {
		return fmt.Errorf("its apiVersion is %s, not %s", quote(config.APIVersion), wanted)
	}
	return nil
}
