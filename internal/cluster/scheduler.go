package cluster

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// RemoteDevices is what numascout's scheduler does with a pinned pod whose DRA devices would be on another NUMA node.
type RemoteDevices string

// The values. The second is the scheduler's setting requireLocalDevices.
const (
	RemoteDevicesAllowed RemoteDevices = "Allowed"
	RemoteDevicesAvoided RemoteDevices = "Avoided"
	RemoteDevicesUnknown RemoteDevices = "Unknown"
)

// remoteDevicesOf reads the flags of a pod of the chart's scheduler. It is empty for any other pod.
func remoteDevicesOf(pod *corev1.Pod) RemoteDevices {
	if pod.Labels["app.kubernetes.io/name"] != "numascout-scheduler" || len(pod.Spec.Containers) == 0 {
		return ""
	}
	setting := RemoteDevicesAllowed
	for _, argument := range slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args) {
		switch flag, value, hasValue := strings.Cut(argument, "="); flag {
		case "--config":
			// The file may have the setting, and then outranks any flag.
			return RemoteDevicesUnknown
		case "--require-local-devices":
			setting = RemoteDevicesAvoided
			if isOn, _ := strconv.ParseBool(value); hasValue && !isOn {
				setting = RemoteDevicesAllowed
			}
		}
	}
	return setting
}

// RemoteDevices is known only if the cluster has pods of the scheduler, and they agree.
func (c *Cluster) RemoteDevices() RemoteDevices {
	var found RemoteDevices
	for pod := range c.Pods {
		switch {
		case pod.RemoteDevices == "" || !pod.Active():
		case found != "" && found != pod.RemoteDevices:
			return RemoteDevicesUnknown
		default:
			found = pod.RemoteDevices
		}
	}
	if found == "" {
		return RemoteDevicesUnknown
	}
	return found
}
