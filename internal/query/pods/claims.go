package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

const claimsNotReported = "the node's agent does not report the pod's DRA devices"

// allowForUnreportedClaims reports whether the pod may have DRA devices that the node's object does not name. An object
// of an agent up to 0.2 says nothing of claims at all, so its containers only seem aligned. Its audit did see the devices.
func (j *subject) allowForUnreportedClaims(known []Devices) (devicesUnknown bool) {
	held := &j.row.Held
	if held.ReportsClaims {
		hasClaimed := func(c *cluster.LocatedAssignment) bool { return len(c.ClaimedDevices) > 0 || !c.ClaimedCPUs.IsEmpty() }
		return j.container(hasClaimed) == nil
	}
	usesClaims := j.usesClaims(known)
	for i := range held.Containers {
		container := &held.Containers[i]
		reported := slices.IndexFunc(held.Findings, func(f kubelet.Finding) bool {
			return f.Kind == kubelet.Misaligned && j.pod.Is(f.Pod) && f.Container == container.Name
		})
		switch {
		case reported >= 0:
			container.Aligned, container.AlignmentReason = new(false), held.Findings[reported].Seen
		case usesClaims && ptr.Deref(container.Aligned, false):
			container.Aligned, container.AlignmentReason = nil, claimsNotReported
		}
	}
	return usesClaims
}

// usesClaims is also true of an extended resource that no device plugin has served and that the Node does not offer, since
// only a DeviceClass can have served it.
func (j *subject) usesClaims(known []Devices) bool {
	if j.pod.Template != nil && len(j.pod.Template.Spec.ResourceClaims) > 0 {
		return true
	}
	for resource := range j.pod.Other {
		isHeld := slices.ContainsFunc(known, func(devices Devices) bool { return devices.Name == string(resource) })
		isOffered := j.object == nil || !j.object.Status.Allocatable.Name(corev1.ResourceName(resource), "").IsZero()
		if resource.IsExtended() && resource != kubelet.GPUToken && !isHeld && !isOffered {
			return true
		}
	}
	return false
}
