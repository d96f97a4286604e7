package kubelet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// This file has the kubelet's rules on changing a pod's size.

// CPUStep returns what a container's exclusive CPUs must be a multiple of (Allocate in
// cm/cpumanager/policy_static.go, and CPUsPerCore in cm/cpumanager/topology/topology.go).
func (node Node) CPUStep() int64 {
	if node.Config.CPUManager != ManagerOn || !node.Config.CPUOptions.Enabled(OptionFullCores) {
		return 1
	}
	return node.ThreadsPerCore()
}

// ThreadsPerCore returns how many CPUs make a whole core.
func (node Node) ThreadsPerCore() int64 {
	cores := 0
	for _, socket := range node.Machine.Sockets {
		cores += len(socket.Cores)
	}
	return int64(max(node.Machine.CPUs().Size()/max(cores, 1), 1))
}

// InPlace says whether running pods could be given a new size through their resize subresource.
type InPlace struct {
	// Possible is nil where that is not known.
	Possible *bool  `json:"possible,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// IsPossible is false too where it is not known.
func (p InPlace) IsPossible() bool { return p.Possible != nil && *p.Possible }

// NotInPlace is a sure no, with its reason.
func NotInPlace(format string, args ...any) InPlace {
	return InPlace{Possible: new(false), Reason: fmt.Sprintf(format, args...)}
}

// Resizing is a change to one pod.
type Resizing struct {
	Guaranteed, Static        bool
	ChangesCPU, ChangesMemory bool
	// The next two leave out a container whose resizePolicy restarts it for memory.
	ChangesLiveMemory, LowersLiveMemoryLimit bool
}

// The minor versions in which resizing in place changed.
const (
	// resizeBeta turned it on, but the API server would not lower a running container's memory limit.
	resizeBeta = 33
	// resizeByResource lifted that, and let each static manager refuse only a change to its own resource.
	resizeByResource = 34
	resizeStable     = 35
)

// ResizesInPlace models podResizesAdmitHandler in allocation/handlers.go, which was canResizePod in kubelet.go up to
// 1.33, and ValidatePodResize in pkg/apis/core/validation/validation.go.
func (config Config) ResizesInPlace(r Resizing) InPlace {
	const gate = "InPlacePodVerticalScaling"
	minor, known := config.MinorVersion()
	gateIsOn, gateIsSet := config.FeatureGates[gate]
	if !gateIsSet && minor >= resizeBeta {
		gateIsOn, gateIsSet = config.FeatureGates["AllBeta"]
	}
	switch {
	case r.Static:
		return NotInPlace("a static pod cannot be resized")
	case !known:
		return InPlace{Reason: "the kubelet's version is not known"}
	case minor < resizeBeta && (gateIsOn || config.FeatureGates["AllAlpha"]):
		return InPlace{Reason: "resizing is alpha in this kubelet, and is not modelled"}
	case minor < resizeBeta:
		return NotInPlace("the kubelet is older than 1.%d", resizeBeta)
	case minor < resizeStable && gateIsSet && !gateIsOn:
		return NotInPlace("the kubelet's feature gate %s is off", gate)
	}
	managers := []struct {
		name, alphaGate string
		state           Manager
		isConcerned     bool
	}{
		{"CPU", gate + "ExclusiveCPUs", config.CPUManager, r.ChangesCPU},
		{"memory", gate + "ExclusiveMemory", config.MemoryManager, r.ChangesMemory},
	}
	for _, m := range managers {
		switch {
		case !r.Guaranteed || m.state == ManagerOff || !m.isConcerned && minor >= resizeByResource:
		case m.state == ManagerUnknown:
			return InPlace{Reason: "the policy of the " + m.name + " manager is not known"}
		case config.FeatureGates[m.alphaGate] || config.FeatureGates["AllAlpha"]:
			return InPlace{Reason: "the alpha feature gate " + m.alphaGate + " may be on, and is not modelled"}
		default:
			return NotInPlace("the static %s manager does not let a Guaranteed pod be resized", m.name)
		}
	}
	switch {
	case minor < resizeByResource && r.LowersLiveMemoryLimit:
		return NotInPlace("Kubernetes 1.%d does not lower the memory limit of a running container", minor)
	case !r.Guaranteed && r.ChangesLiveMemory:
		return InPlace{Reason: "the kubelet refuses it if the container may swap, which is not known"}
	}
	return InPlace{Possible: new(true)}
}

// Resize gives a container other requests. A limit that equals its request moves with it, which keeps the QoS class.
func Resize(resources *corev1.ResourceRequirements, requests Amounts) {
	for name, quantity := range requests.ResourceList() {
		limit, limited := resources.Limits[name]
		if limited && limit.Equal(resources.Requests[name]) {
			resources.Limits[name] = quantity
		}
		resources.Requests[name] = quantity
	}
}
