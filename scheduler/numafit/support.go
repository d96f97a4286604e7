package numafit

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
)

// support says which of a pod's fields this scheduler can honour on this cluster. With a feature off, kube-scheduler
// ignores its field, and would bind a pod without its devices or without the rest of its gang.
type support struct {
	claims, groups bool
	// olderGroups is nil unless the cluster serves the Workloads of Kubernetes 1.35. Their pods name them in
	// spec.workloadRef, which our Pod type no longer has, so each pod has to be read as JSON.
	olderGroups rest.Interface
}

func findSupport(ctx context.Context, handle fwk.Handle) (support, error) {
	found := support{
		claims: utilfeature.DefaultFeatureGate.Enabled(features.DynamicResourceAllocation),
		groups: utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload),
	}
	if found.groups {
		return found, nil
	}
	client := handle.ClientSet().CoreV1().RESTClient()
	switch err := client.Get().AbsPath("/apis/scheduling.k8s.io/v1alpha1").Do(ctx).Error(); {
	case err == nil:
		found.olderGroups = client
	case !apierrors.IsNotFound(err):
		return found, fmt.Errorf("asking which scheduling APIs are served: %w", err)
	}
	return found, nil
}

const useStockScheduler = ": create the pod again for the cluster's own scheduler"

// check returns nil for a pod that can be scheduled.
func (s support) check(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	if len(pod.Spec.ResourceClaims) > 0 && !s.claims {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			"the pod has resource claims, and DynamicResourceAllocation is off in this scheduler, as it must be before Kubernetes 1.34"+
				useStockScheduler)
	}
	isInGroup := pod.Spec.SchedulingGroup != nil
	if s.olderGroups != nil && !isInGroup {
		var err error
		isInGroup, err = s.namesWorkload(ctx, pod)
		if err != nil {
			return fwk.AsStatus(fmt.Errorf("reading the pod's spec.workloadRef: %w", err))
		}
	}
	if isInGroup && !s.groups {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			"the pod is in a group, and GenericWorkload is off in this scheduler, as it must be without scheduling.k8s.io/v1beta1"+
				useStockScheduler)
	}
	return nil
}

func (s support) namesWorkload(ctx context.Context, pod *corev1.Pod) (bool, error) {
	request := s.olderGroups.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
	text, err := request.SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return false, err
	}
	var stored struct {
		Spec struct {
			WorkloadRef *struct{} `json:"workloadRef"`
		} `json:"spec"`
	}
	err = json.Unmarshal(text, &stored)
	return stored.Spec.WorkloadRef != nil, err
}
