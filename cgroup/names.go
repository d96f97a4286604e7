package cgroup

import "strings"

// The systemd driver spells the cgroupfs driver's root/kubepods/burstable/pod1-2 as
// root.slice/root-kubepods.slice/root-kubepods-burstable.slice/root-kubepods-burstable-pod1_2.slice.

// plainName returns a cgroup's name as the cgroupfs driver spells it.
func plainName(name string) string {
	slice, isSlice := strings.CutSuffix(name, ".slice")
	if !isSlice {
		return name
	}
	return strings.ReplaceAll(slice[strings.LastIndexByte(slice, '-')+1:], "_", "-")
}

func isKubepods(name string) bool { return plainName(name) == "kubepods" }

func isQoSClass(name string) bool {
	plain := plainName(name)
	return plain == "burstable" || plain == "besteffort"
}

// podUID returns the kubelet's UID of the pod, or "" if the cgroup is not a pod's.
func podUID(name string) string {
	if uid, isPod := strings.CutPrefix(plainName(name), "pod"); isPod {
		return uid
	}
	return ""
}

// containerID reads a leaf's name: ID, crio-ID, or <runtime>-ID.scope. It returns "" for
// CRI-O's monitor, whose name has the id of the container that it watches.
func containerID(name string) string {
	if strings.Contains(name, "conmon-") {
		return ""
	}
	return strings.TrimSuffix(name[strings.LastIndexAny(name, "-:")+1:], ".scope")
}
