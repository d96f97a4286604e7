//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// awaitCNR waits until `kubectl get kcnr` passes the check.
func (l *lab) awaitCNR(what string, check func(*cnr.CustomNodeResource) error) {
	l.Helper()
	l.await(what, func() error {
		object, err := get[cnr.CustomNodeResource]("kcnr", nodeName)
		if err != nil {
			return err
		}
		return check(&object)
	})
}

func hasCondition(object *cnr.CustomNodeResource, kind kubelet.ConditionType, status corev1.ConditionStatus) error {
	if condition, _ := object.Status.GetCondition(string(kind)); condition.Status != status {
		return fmt.Errorf("%s is not %s: %+v", kind, status, condition)
	}
	return nil
}

// awaitExact waits until both objects equal the kubelet's own files, and returns what is free.
func (l *lab) awaitExact() (free fixture.Free) {
	l.Helper()
	l.awaitCNR("the objects equal the kubelet's allocations", func(object *cnr.CustomNodeResource) error {
		topology, err := get[v1alpha2.NodeResourceTopology](nrt.Plural, nodeName)
		if err != nil {
			return err
		}
		state := l.kubeletFiles()
		free = state.Free(l)
		return errors.Join(
			hasCondition(object, kubelet.AgentReady, corev1.ConditionTrue),
			hasCondition(object, kubelet.AllocationsCurrent, corev1.ConditionTrue),
			differ("free in the CustomNodeResource", free, fixture.PublishedFree(object.Status.TopologyZone)),
			differ("free in the NodeResourceTopology", free, fixture.Available(&topology)),
			differ("consumers", holders(state.Pods), fixture.Consumers(object.Status.TopologyZone)))
	})
	return free
}

func differ[T any](what string, want, got T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

func (l *lab) kubeletFiles() fixture.KubeletFiles {
	l.Helper()
	var files map[string]string
	l.must(json.Unmarshal([]byte(l.guest("echo | probe states")), &files))
	pods, err := get[corev1.PodList]("pods", "-A")
	l.must(err)
	return fixture.KubeletFiles{
		CPU: []byte(files["cpu_manager_state"]), Memory: []byte(files["memory_manager_state"]),
		Devices: []byte(files["kubelet_internal_checkpoint"]), Allocatable: []byte(files["allocatable.json"]), Pods: pods.Items,
	}
}

// holders relies on the tests giving devices to Guaranteed pods only.
func holders(pods []corev1.Pod) (consumers []string) {
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		if pod.Status.QOSClass == corev1.PodQOSGuaranteed && pod.Status.Phase != corev1.PodSucceeded &&
			pod.Status.Phase != corev1.PodFailed {
			consumers = append(consumers, fmt.Sprintf("%s/%s/%s", pod.Namespace, pod.Name, pod.UID))
		}
	}
	slices.Sort(consumers)
	return consumers
}
