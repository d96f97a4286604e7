package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/numascout/numascout/kubelet"
)

// Pod is a pod made ready for many predictions.
type Pod struct {
	Footprint Footprint

	api        *corev1.Pod
	affinity   nodeaffinity.RequiredNodeAffinity
	containers []container
	// whole is what pod scope aligns. wholeOfApps leaves out the types of memory that no app
	// container asks for.
	whole, wholeOfApps request
	// unpinned says why no container gets CPUs or memory of its own.
	unpinned             string
	unsafeSysctl         string
	bestEffort, podLevel bool
}

type container struct {
	request
	// init marks a plain init container, whose holdings later containers may reuse.
	init bool
}

// request is what the resource managers would pin for a container, or for the pod if name is empty.
type request struct {
	name            string
	cpus            int64
	memory, devices []amount
	// fractionalBytes marks a size such as 1.1Gi, which the memory manager cannot represent.
	fractionalBytes bool
}

type amount struct {
	resource kubelet.Resource
	value    int64
}

// NewPod takes a manifest or a stored pod, and does not change it.
func NewPod(api *corev1.Pod) *Pod {
	api = api.DeepCopy()
	api.Status = corev1.PodStatus{}
	DefaultRequests(api)
	specs := containersOf(api)
	p := &Pod{api: api, affinity: nodeaffinity.GetRequiredNodeAffinity(api), podLevel: resourcehelper.IsPodLevelResourcesSet(api)}
	p.Footprint = FootprintOf(api)
	p.bestEffort = p.Footprint.MilliCPU == 0 && p.Footprint.Memory == 0
	p.unpinned, p.unsafeSysctl = p.whyUnpinned(specs), unsafeSysctl(api)
	for i, spec := range specs {
		p.containers = append(p.containers, container{p.requestOf(spec), i < len(api.Spec.InitContainers) && !kubelet.IsSidecar(spec)})
	}
	p.sumContainers()
	return p
}

func containersOf(api *corev1.Pod) (specs []*corev1.Container) {
	for _, list := range [][]corev1.Container{api.Spec.InitContainers, api.Spec.Containers} {
		for i := range list {
			specs = append(specs, &list[i])
		}
	}
	return specs
}

// DefaultRequests takes a limit for a missing request, as the API server does. The pod's own limit
// counts only where no container asks for the resource.
func DefaultRequests(api *corev1.Pod) {
	for _, spec := range containersOf(api) {
		requests := corev1.ResourceList{}
		maps.Copy(requests, spec.Resources.Limits)
		maps.Copy(requests, spec.Resources.Requests)
		spec.Resources.Requests = requests
	}
	if api.Spec.Resources == nil {
		return
	}
	ofContainers := resourcehelper.AggregateContainerRequests(api, resourcehelper.PodResourcesOptions{})
	requests := corev1.ResourceList{}
	for name, limit := range api.Spec.Resources.Limits {
		if _, asked := ofContainers[name]; !asked {
			requests[name] = limit
		}
	}
	maps.Copy(requests, api.Spec.Resources.Requests)
	api.Spec.Resources.Requests = requests
}

func (p *Pod) whyUnpinned(specs []*corev1.Container) string {
	if p.podLevel {
		return "the pod sets spec.resources"
	}
	for _, spec := range specs {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit := spec.Resources.Limits[name]
			if limit.IsZero() {
				return fmt.Sprintf("the pod is not Guaranteed, as container %q has no %s limit", spec.Name, name)
			} else if !limit.Equal(spec.Resources.Requests[name]) {
				return fmt.Sprintf("the pod is not Guaranteed, as container %q requests less %s than its limit", spec.Name, name)
			}
		}
	}
	return ""
}

func (p *Pod) requestOf(spec *corev1.Container) request {
	r, pinned := request{name: spec.Name}, p.unpinned == ""
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
		quantity, resource := spec.Resources.Requests[name], kubelet.Resource(name)
		switch {
		case IsExtended(resource):
			r.devices = append(r.devices, amount{resource, Value(quantity)})
		case pinned && resource == kubelet.CPU && MilliValue(quantity)%1000 == 0:
			r.cpus = Value(quantity)
		case pinned && resource.IsMemory():
			r.memory = append(r.memory, amount{resource, Value(quantity)})
			r.fractionalBytes = r.fractionalBytes || !quantity.RoundUp(0)
		}
	}
	return r
}

// IsExtended reports whether a device plugin or an operator defines the resource.
func IsExtended(resource kubelet.Resource) bool { return strings.Contains(string(resource), "/") }

// sumContainers finds the most that the pod needs at once, of each resource.
func (p *Pod) sumContainers() {
	running, peak, ofApps := kubelet.Amounts{}, kubelet.Amounts{}, map[kubelet.Resource]bool{}
	for i, c := range p.containers {
		for resource, value := range c.amounts() {
			peak[resource] = max(peak[resource], running[resource]+value)
			if !c.init {
				running[resource] += value
			}
			ofApps[resource] = ofApps[resource] || i >= len(p.api.Spec.InitContainers)
		}
		p.whole.fractionalBytes = p.whole.fractionalBytes || c.fractionalBytes
	}
	for _, resource := range slices.Sorted(maps.Keys(peak)) {
		switch {
		case resource == kubelet.CPU:
			p.whole.cpus = peak[resource]
		case resource.IsMemory():
			p.whole.memory = append(p.whole.memory, amount{resource, peak[resource]})
		default:
			p.whole.devices = append(p.whole.devices, amount{resource, peak[resource]})
		}
	}
	p.wholeOfApps = p.whole
	p.wholeOfApps.memory = slices.DeleteFunc(slices.Clone(p.whole.memory), func(a amount) bool { return !ofApps[a.resource] })
}

func (r request) amounts() kubelet.Amounts {
	amounts := kubelet.Amounts{}
	if r.cpus > 0 {
		amounts[kubelet.CPU] = r.cpus
	}
	for _, a := range slices.Concat(r.memory, r.devices) {
		amounts[a.resource] = a.value
	}
	return amounts
}

// Unpinned says why the pod, or one of its containers, gets no CPUs of its own on any node.
func (p *Pod) Unpinned() string {
	if p.unpinned != "" {
		return p.unpinned
	}
	for i, spec := range containersOf(p.api) {
		if p.containers[i].cpus == 0 {
			return fmt.Sprintf("container %q asks for a fractional CPU (%s)", spec.Name, spec.Resources.Requests.Cpu())
		}
	}
	return ""
}

// isCritical reports whether the kubelet would evict others to admit the pod.
func (p *Pod) isCritical() bool {
	const systemCritical = 2_000_000_000
	spec := &p.api.Spec
	return spec.Priority != nil && *spec.Priority >= systemCritical ||
		spec.PriorityClassName == "system-node-critical" || spec.PriorityClassName == "system-cluster-critical"
}
