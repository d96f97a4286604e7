package audit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// pluginPatience is how long a device plugin may be away, as while it or the kubelet restarts. The
// kubelet meanwhile counts none of its devices as healthy.
const pluginPatience = 2 * time.Minute

// nodeStatusPatience is three of the kubelet's updates of the Node's status, at its default period.
const nodeStatusPatience = 30 * time.Second

// unhealthyDevices also looks at containers that do not run, because such a device often makes them crash.
func unhealthyDevices(s *snapshot) (found []candidate) {
	unhealthy := sets.New[kubelet.DeviceKey]()
	hasHealthy := sets.New[kubelet.Resource]()
	for _, device := range s.Node.Allocations.Devices {
		if device.Unhealthy {
			unhealthy.Insert(device.Key())
		} else {
			hasHealthy.Insert(device.Resource)
		}
	}
	for _, pod := range s.Node.Allocations.Pods {
		for _, assignment := range pod.Containers {
			for resource, ids := range assignment.Devices {
				bad := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
					return !unhealthy.Has(kubelet.DeviceKey{Resource: resource, ID: id})
				})
				if len(bad) == 0 || assignment.Init {
					continue
				}
				finding := kubelet.Finding{Pod: pod.Pod, Container: assignment.Name, Subject: string(resource)}
				found = append(found, s.unhealthyDevice(finding, bad, hasHealthy.Has(resource)))
			}
		}
	}
	return append(found, s.unhealthyFreeDevices(hasHealthy)...)
}

// unhealthyFreeDevices finds the devices that have failed while no pod had them. They have left the zones.
func (s *snapshot) unhealthyFreeDevices(hasHealthy sets.Set[kubelet.Resource]) (found []candidate) {
	for resource, count := range s.Node.Allocations.FailedWhileFree(s.UnhealthyDevices) {
		finding := kubelet.Finding{
			Severity: kubelet.SeverityWarning,
			Subject:  string(resource),
			Resource: resource,
			Expected: "healthy devices",
			Seen:     words.Count(int(count), "unhealthy device") + " that no pod has, so the node offers that many fewer",
			Remedy:   "The device plugin's log says which device has failed, and why. The kubelet offers it again once it is healthy.",
		}
		seen := withCause(finding, "")
		// The Node's status follows a device that recovers with some delay.
		seen.patience = nodeStatusPatience
		if !hasHealthy.Has(resource) {
			finding.Remedy = "No device of this kind is healthy. Check that the device plugin runs, and read its log."
			seen = s.awaitingPlugin(finding)
		}
		// KubeVirt offers its pseudo-devices on every node, as unhealthy where the kernel lacks the feature.
		if resource.IsPseudoDevice() {
			seen.Severity = kubelet.SeverityNote
		}
		found = append(found, seen)
	}
	return found
}

func (s *snapshot) unhealthyDevice(finding kubelet.Finding, ids []string, pluginAnswers bool) candidate {
	finding.Severity = kubelet.SeverityWarning
	finding.Expected = "healthy devices"
	finding.Seen = words.FirstFew(ids, maxNamed) + " unhealthy"
	finding.Remedy = "Recreate the pod, since a container that restarts keeps its devices. " +
		"The device plugin's log says what is wrong with the device."
	if pluginAnswers {
		return withCause(finding, "")
	}
	finding.Seen += ", or the device plugin is away: the kubelet has no healthy device of this kind"
	finding.Remedy = "Check that the device plugin runs, and read its log. " +
		"If the device has failed, recreate the pod on another node."
	return s.awaitingPlugin(finding)
}

// awaitingPlugin gives a device plugin of which no device is healthy the time to come back.
func (s *snapshot) awaitingPlugin(finding kubelet.Finding) candidate {
	if s.Single {
		finding.Severity = kubelet.SeverityNote // One reading cannot wait for the plugin.
	}
	slow := withCause(finding, "no healthy device")
	slow.patience = pluginPatience
	return slow
}
