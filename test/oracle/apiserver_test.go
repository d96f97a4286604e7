//go:build linux

package oracle

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	internalapi "k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install" // registers the defaults and conversions
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
)

func podName(number int) string { return fmt.Sprintf("p%d", number) }

// createPod returns the pod as a watch delivers it, after the API server's defaulting, QoS class and validation.
func createPod(ctx context.Context, number int, manifest *corev1.PodSpec, now time.Time) (*corev1.Pod, error) {
	pod, err := throughJSON(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         metav1.NamespaceDefault,
			Name:              podName(number),
			UID:               types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", number)),
			CreationTimestamp: metav1.NewTime(now),
		},
		Spec: *manifest,
	})
	if err != nil {
		return nil, err
	}
	pod.Spec.NodeName = nodeName
	legacyscheme.Scheme.Default(pod)
	var internal internalapi.Pod
	if err := legacyscheme.Scheme.Convert(pod, &internal, nil); err != nil {
		return nil, err
	}
	podregistry.Strategy.PrepareForCreate(ctx, &internal)
	if faults := podregistry.Strategy.Validate(ctx, &internal); len(faults) > 0 {
		return nil, faults.ToAggregate()
	}
	var stored corev1.Pod
	if err := legacyscheme.Scheme.Convert(&internal, &stored, nil); err != nil {
		return nil, err
	}
	// The API server applies the defaults again as it reads from etcd.
	legacyscheme.Scheme.Default(&stored)
	return throughJSON(&stored)
}
