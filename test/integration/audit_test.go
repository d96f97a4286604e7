package integration_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func TestDriftIsTaintedAndClears(t *testing.T) {
	n, agent := busyNode(t)
	n.PatchCNR(`{"spec": {"taints": [{"key": "theirs", "effect": "NoSchedule", "qosLevel": "shared_cores"}]}}`)
	pod := n.Kubelet.State().Pods[0]
	n.Pin(pod, rig.App(1, 4, 5, 6, 7))
	n.AwaitCondition(kubelet.PinningEnforced, kubelet.False, "")
	n.AwaitTaints("theirs", string(kubelet.TaintDrift))
	n.AwaitEvent(pod.Name, "CPUDrift")

	// A restart neither lifts the taint nor tells of the finding again.
	tainted := len(n.CNRs.Versions())
	agent.Stop()
	n.AwaitCondition(kubelet.AgentReady, kubelet.False, "")
	n.StartAgent()
	n.AwaitExact()
	n.Polls(2)
	for _, version := range n.CNRs.Versions()[tainted:] {
		fixture.Must(t, rig.Equal(2, len(version.Object().Spec.Taints)))
	}
	fixture.Must(t, rig.Equal(1, strings.Count(strings.Join(n.Events(pod.Name), "\n"), "CPUDrift")))

	n.Pin(pod, pod.Containers[0])
	n.AwaitCondition(kubelet.PinningEnforced, kubelet.True, "")
	n.AwaitTaints("theirs")
}

func TestASampleAloneBringsAFinding(t *testing.T) {
	n, _ := busyNode(t)
	n.AwaitStatus("CPUs (peak") // the second sample, after which nothing else asks for an audit
	n.Touch(n.Kubelet.State().Pods[0], "app", 3, 64<<20)
	n.AwaitEvent("a", "RemoteMemory")
}

func TestADRADeviceOnAnotherNodeIsMisaligned(t *testing.T) {
	n, _ := busyNode(t)
	n.Kubelet.Inject(fakekubelet.Fault{List: func(reply *api.ListPodResourcesResponse) {
		for _, pod := range reply.PodResources {
			pod.Containers[0].DynamicResources = []*api.DynamicResource{
				{
					ClaimResources: []*api.ClaimResource{
						{DriverName: "gpu.example.com", PoolName: "pool", DeviceName: "gpu-" + pod.Name},
					},
				},
			}
		}
	}})
	onNode2 := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
		"resource.kubernetes.io/numaNode": {IntValue: new(int64(2))},
	}
	_, err := n.Core.ResourceV1().ResourceSlices().Create(t.Context(), &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   "gpu.example.com",
			NodeName: &n.Name,
			Pool:     resourcev1.ResourcePool{Name: "pool", ResourceSliceCount: 1},
			Devices:  []resourcev1.Device{{Name: "gpu-a", Attributes: onNode2}, {Name: "gpu-b", Attributes: onNode2}},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		t.Skip("this API server is older than 1.34, and has no ResourceSlices")
	}
	fixture.Must(t, err)
	n.AwaitEvent("a", "Misaligned") // a is on node 1, and b on node 2
	fixture.Must(
		t,
		errors.Join(rig.Equal(nil, n.Events("b")), rig.Is(kubelet.PinningEnforced, kubelet.True, "")(n.CNRs.Latest())),
	)
}

func TestNodeMetricsAreOffUntilAskedForAndThenWrittenOnAChange(t *testing.T) {
	n := newNode(t)
	file := filepath.Join(t.TempDir(), "config.yaml")
	configure := func(enabled bool) {
		fixture.Write(
			t,
			file,
			fmt.Appendf(
				nil,
				"apiVersion: numascout.dev/v1alpha1\nkind: AgentConfiguration\nnodeMetrics: {enabled: %t, minInterval: 1s}\n",
				enabled,
			),
		)
	}
	awaitMetrics := func(present bool) *cnr.NodeMetricStatus {
		return n.CNRs.Await("nodeMetricStatus", func(object *cnr.CustomNodeResource) error {
			return rig.Equal(present, object.Status.NodeMetricStatus != nil)
		}).Status.NodeMetricStatus
	}
	configure(false)
	n.Run("a", rig.App(1, 4, 5))
	n.StartAgent("--config", file)
	n.AwaitStatus("dedicated")
	fixture.Must(t, rig.Equal(nil, n.AwaitExact().Status.NodeMetricStatus))

	configure(true)
	fixture.Must(t, rig.Equal([]string{n.Name + "/a"}, awaitMetrics(true).GroupMetric[0].PodList))
	n.AwaitStatus("CPUs (peak") // the second sample, which brings the first figure for CPU
	n.Polls(5)
	writes := n.Proxy.Writes(cnr.Plural)
	n.Polls(12) // past a third, in which nothing has moved
	fixture.Must(t, rig.Equal(writes, n.Proxy.Writes(cnr.Plural)))
	configure(false)
	awaitMetrics(false)
}
