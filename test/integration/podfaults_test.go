package integration_test

import (
	"slices"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func TestAPodLeavesListWithNoEvent(t *testing.T) {
	n, _ := busyNode(t)
	pod := n.Kubelet.State().Pods[0]
	// Gone from the API server, it still holds for as long as the kubelet lists it.
	n.Delete(pod)
	n.Polls(2)
	n.AwaitExact()
	n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(pod.UID) })
	n.AwaitExact()
}

func TestAPodInListAndNotInTheAPIServer(t *testing.T) {
	n, _ := busyNode(t)
	pinned := fakekubelet.Pod{
		Namespace:  n.Name,
		Name:       "pinned",
		UID:        "0b7e5c1a-0000-4000-8000-000000000001",
		Containers: []kubelet.ContainerAssignment{rig.App(3, 12)},
	}
	n.Kubelet.Change(func(state *fakekubelet.State) { state.Admit(pinned) })
	n.AwaitExact()

	// With no CPU or device to join by, its UID is not known.
	loose := fakekubelet.Pod{
		Namespace:  n.Name,
		Name:       "loose",
		UID:        "0b7e5c1a-0000-4000-8000-000000000002",
		Containers: []kubelet.ContainerAssignment{rig.App(0)},
	}
	n.Kubelet.Change(func(state *fakekubelet.State) { state.Admit(loose) })
	object := n.CNRs.Await("its memory", func(object *cnr.CustomNodeResource) error {
		return rig.Equal(n.Free(), fixture.PublishedFree(object.Status.TopologyZone))
	})
	if consumers := fixture.Consumers(
		object.Status.TopologyZone,
	); !slices.Contains(
		consumers,
		n.Name+"/loose/unknown",
	) {
		t.Errorf("the consumers are %v", consumers)
	}
	n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(pinned.UID); state.End(loose.UID) })
	n.AwaitExact()
}

func TestAPodRecreatedUnderItsName(t *testing.T) {
	n, _ := busyNode(t)
	old := n.Kubelet.State().Pods[0]
	n.Delete(old)
	again := n.Create(old.Name, rig.App(3, 12, 13))
	n.Polls(2)
	n.AwaitExact() // the old allocation keeps the old UID
	n.Kubelet.Change(func(state *fakekubelet.State) { state.Admit(again) })
	n.AwaitExact()
	n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(old.UID) })
	n.AwaitExact()
}

func TestDevicesRegisterLateAndTurnUnhealthy(t *testing.T) {
	n, _ := busyNode(t)
	devices := func(unhealthy bool) func(*fakekubelet.State) {
		return func(state *fakekubelet.State) {
			state.Devices = []kubelet.Device{
				{Resource: "lab.test/nic", ID: "nic0", NUMA: kubelet.NewIDSet(3), Unhealthy: unhealthy},
				{Resource: "lab.test/nic", ID: "nic1", NUMA: kubelet.NewIDSet(3)},
			}
		}
	}
	n.Kubelet.ChangeSilently(devices(false))
	n.AwaitExact()
	holding := rig.App(3, 12, 13)
	holding.Devices = map[kubelet.Resource][]string{"lab.test/nic": {"nic0"}}
	pod := n.Run("c", holding)
	n.AwaitExact()

	n.Kubelet.Change(devices(true))
	n.AwaitStatus("unhealthy")
	if free := fixture.PublishedFree(n.AwaitExact().Status.TopologyZone)["3/lab.test/nic"]; free != 1 {
		t.Errorf("%d devices are free, want the healthy one", free)
	}
	n.Remove(pod)
	n.AwaitExact()
}
