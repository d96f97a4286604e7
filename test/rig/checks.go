package rig

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

// Free is what the fake kubelet of a lab machine has not assigned.
func (n *Node) Free() fixture.Free { return n.FreeIn(n.Kubelet.State()) }

// FreeIn is what such a kubelet would not have assigned if these were its allocations.
func (n *Node) FreeIn(state fakekubelet.State) fixture.Free {
	n.tb.Helper()
	offer, err := protojson.Marshal(state.Offer())
	fixture.Must(n.tb, err)
	files := fixture.KubeletFiles{
		CPU:         state.CPUCheckpoint(),
		Memory:      state.MemoryCheckpoint(),
		Devices:     state.DeviceCheckpoint(),
		Allocatable: offer,
	}
	for _, pod := range state.Pods {
		files.Pods = append(files.Pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(pod.UID)}})
	}
	return files.Free(n.tb)
}

// Equal returns an error that shows how the values differ, if they do.
func Equal[T any](want, got T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

// Is checks a condition's status and, unless it is empty, its reason.
func Is(kind kubelet.ConditionType, status kubelet.Status, reason string) func(*cnr.CustomNodeResource) error {
	return func(object *cnr.CustomNodeResource) error {
		condition, _ := object.Status.GetCondition(string(kind))
		if string(condition.Status) != string(status) || reason != "" && condition.Reason != reason {
			return fmt.Errorf("%s is %+v", kind, condition)
		}
		return nil
	}
}

// AwaitCondition waits for a condition's status and, unless it is empty, its reason.
func (n *Node) AwaitCondition(
	kind kubelet.ConditionType,
	status kubelet.Status,
	reason string,
) *cnr.CustomNodeResource {
	n.tb.Helper()
	return n.CNRs.Await(fmt.Sprint(kind, " to be ", status, " ", reason), Is(kind, status, reason))
}

// AwaitTaints waits until the object has just the taints with these keys.
func (n *Node) AwaitTaints(keys ...string) *cnr.CustomNodeResource {
	n.tb.Helper()
	return n.CNRs.Await("the taints", func(object *cnr.CustomNodeResource) error {
		var got []string
		for _, taint := range object.Spec.Taints {
			got = append(got, taint.Key)
		}
		return Equal(slices.Sorted(slices.Values(keys)), slices.Sorted(slices.Values(got)))
	})
}

// AwaitExactCNR waits until the CustomNodeResource agrees with the fake kubelet, and says so.
func (n *Node) AwaitExactCNR() *cnr.CustomNodeResource {
	n.tb.Helper()
	free := n.Free()
	var consumers []string
	for _, pod := range n.Kubelet.State().Pods {
		consumers = append(consumers, Consumer(pod))
	}
	slices.Sort(consumers)
	return n.CNRs.Await("an exact CustomNodeResource", func(object *cnr.CustomNodeResource) error {
		zones := object.Status.TopologyZone
		return errors.Join(Equal(free, fixture.PublishedFree(zones)), Equal(consumers, fixture.Consumers(zones)),
			Is(kubelet.AllocationsCurrent, kubelet.True, "")(object), Is(kubelet.AgentReady, kubelet.True, "")(object))
	})
}

// AwaitExactNRT waits until the NodeResourceTopology agrees with the fake kubelet.
func (n *Node) AwaitExactNRT() *nrtapi.NodeResourceTopology {
	n.tb.Helper()
	free := n.Free()
	return n.NRTs.Await(
		"an exact NodeResourceTopology",
		func(object *nrtapi.NodeResourceTopology) error { return Equal(free, fixture.Available(object)) },
	)
}

// AwaitExact waits until both objects agree with the fake kubelet.
func (n *Node) AwaitExact() *cnr.CustomNodeResource {
	n.tb.Helper()
	n.AwaitExactNRT()
	return n.AwaitExactCNR()
}

// Mark is a point in both objects' histories.
type Mark struct{ cnr, nrt int }

// Mark returns the point of the objects' latest versions.
func (n *Node) Mark() Mark {
	return Mark{max(len(n.CNRs.Versions())-1, 0), max(len(n.NRTs.Versions())-1, 0)}
}

// NeverFreer fails the test if any version of either object, from the mark on, showed more free than limit.
func (n *Node) NeverFreer(since Mark, limit fixture.Free) {
	n.tb.Helper()
	check := func(kind string, free fixture.Free) {
		n.tb.Helper()
		for key, amount := range free {
			if amount > limit[key] {
				n.tb.Errorf("a version of the %s showed %d of %s as free, where %d are", kind, amount, key, limit[key])
			}
		}
	}
	for _, version := range n.CNRs.Versions()[since.cnr:] {
		if object := version.Object(); object != nil {
			check("CustomNodeResource", fixture.PublishedFree(object.Status.TopologyZone))
		}
	}
	for _, version := range n.NRTs.Versions()[since.nrt:] {
		if object := version.Object(); object != nil {
			check("NodeResourceTopology", fixture.Available(object))
		}
	}
}

// PatchCNR changes the node's CustomNodeResource as another writer, named "rival".
func (n *Node) PatchCNR(patch string, subresource ...string) {
	n.tb.Helper()
	_, err := n.CNRResource().
		Patch(n.tb.Context(), n.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{
			FieldManager: "rival",
		}, subresource...)
	fixture.Must(n.tb, err)
}
