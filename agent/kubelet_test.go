package agent

import (
	"os"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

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

func TestListIsCalledAgainOnlyIfItMayLagBehindTheWatch(t *testing.T) {
	name := kubelet.PodName{Namespace: "ns", Name: "a"}
	listed := []kubelet.ListedPod{{Name: name}}
	in := func(phase kubelet.PodPhase) []kubelet.Pod {
		return []kubelet.Pod{{Ref: kubelet.PodRef{PodName: name}, Phase: phase}}
	}
	fixture.Expect(t, "a pod that awaits admission", false, listMayLag(nil, in(kubelet.PodPending)))
	fixture.Expect(t, "a listed pod that runs", false, listMayLag(listed, in(kubelet.PodRunning)))
	fixture.Expect(t, "an ended pod that has left List", false, listMayLag(nil, in(kubelet.PodFailed)))
	fixture.Expect(t, "a running pod that List lacks", true, listMayLag(nil, in(kubelet.PodRunning)))
	fixture.Expect(t, "a listed pod that has ended", true, listMayLag(listed, in(kubelet.PodSucceeded)))
	fixture.Expect(t, "a listed pod that was deleted", true, listMayLag(listed, nil))
}

func TestTheStartWaitsOnlyForCopiesThatAreOlderThanTheKubelet(t *testing.T) {
	for _, test := range []struct {
		name      string
		copiedAgo time.Duration
		waits     bool
	}{
		{"copied after the kubelet started", time.Second, false},
		{"copied before that", 2500 * time.Millisecond, true},
	} {
		fake := fakekubelet.New(t, fakekubelet.State{})
		fake.Start()
		fixture.Must(t, os.Chtimes(fake.Socket(), time.Time{}, time.Now().Add(-2*time.Second)))
		env := environment{wake: notify.NewSignal(), noteError: func(string) {}}
		env.Socket, env.Kubelet = fake.Socket(), podresources.Paths{Root: fake.Root}
		opened, err := newKubeletSource(env)
		fixture.Must(t, err)
		source := opened.(*kubeletSource)
		stamp := time.Now().Add(-test.copiedAgo)
		source.mirrorStamp = func() time.Time { return stamp }
		var r readings
		fixture.Must(t, source.readOnce(t.Context(), &r))
		fixture.Expect(t, test.name, test.waits, r.Notes.ReadTimes.CopiesPredateKubelet())
	}
}
