package uninstall

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporter"
)

// The API server names a DaemonSet's pod by a prefix, cut to this length, and a random suffix
// (k8s.io/apiserver/pkg/storage/names).
const (
	maxPodPrefixLength = 58
	podSuffixLength    = 5
)

// Release identifies one installation of the agent.
type Release struct {
	// Name is the name of both the DaemonSet and its ClusterRoleBinding.
	Namespace, Name string
	Placement       Placement
}

// Placement is the fields of the DaemonSet's pod template that choose its nodes.
type Placement struct {
	NodeSelector map[string]string `json:"nodeSelector"`
	Affinity     *corev1.Affinity  `json:"affinity"`
}

func (r Release) hasPod(pod kubelet.PodRef) bool {
	prefix := r.Name + "-"
	prefix = prefix[:min(len(prefix), maxPodPrefixLength)]
	return pod.Namespace == r.Namespace &&
		len(pod.Name) == len(prefix)+podSuffixLength && pod.Name[:len(prefix)] == prefix
}

// published reports whether the release's agent wrote the node's objects. A CustomNodeResource names
// the pod that wrote it. A NodeResourceTopology does not, so where it is published alone, it is the
// release's if the release selects the node.
func (r remover) published(ctx context.Context, node string, cnrObject *unstructured.Unstructured) (bool, error) {
	if cnrObject == nil {
		return r.selects(ctx, node)
	}
	text, err := cnrObject.MarshalJSON()
	if err != nil {
		return false, err
	}
	parsed, _ := reporter.ParseCNR(&kube.Object{JSON: text})
	// An object that is too damaged to name its agent is not shown to be ours, and so it stays.
	content, _ := codec.FromCNR(parsed)
	return r.release.hasPod(content.Agent), nil
}

func (r remover) selects(ctx context.Context, name string) (bool, error) {
	node, err := r.metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil // The Node owns the object, so the garbage collector removes it.
	}
	if err != nil {
		return false, fmt.Errorf("reading the Node: %w", err)
	}
	placement := r.release.Placement
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: placement.NodeSelector, Affinity: placement.Affinity}}
	return nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: node.ObjectMeta})
}
