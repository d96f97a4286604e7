package agent

import "testing"

func TestWhichFilesWakeTheLoop(t *testing.T) {
	location := Location{HostRoot: "/host", Socket: "/pod-resources/kubelet.sock"}
	for path, wakes := range map[string]bool{
		"/k/cpu_manager_state":                          true,
		"/k/allocated_pods_state":                       true,
		"/k/dra_manager_state":                          true,
		"/pod-resources/kubelet.sock":                   true,
		"/k/device-plugins/kubelet_internal_checkpoint": true, "/host/sys/fs/cgroup/kubepods/pod952d0290": true,
		"/host/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod952d_0290.slice": true,
		"/k/.1260914807": false, "/k/pods": false, "/host/sys/fs/cgroup/kubepods/cgroup.events": false,
	} {
		if location.signalsChange(path) != wakes {
			t.Errorf("%s: want %v", path, wakes)
		}
	}
}
