package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// Completer turns workloads into the pods that the API server would create.
type Completer struct {
	// Before is the cluster's objects, and Objects is those together with the manifest's.
	Before, Objects *cluster.Objects
	Manifest        *Manifest
	// Server is nil if no dry run is to be made.
	Server kubernetes.Interface
}

// dryRunsAtOnce keeps a large chart quick, and is far below what an API server lets one user have in flight.
const dryRunsAtOnce = 8

// Complete has the API server complete each pod by a dry run, which creates nothing. Where that gives no answer it
// uses the model, and returns why for each such workload.
func (c Completer) Complete(ctx context.Context, workloads []*Workload) (modelled []error) {
	faults := make([]error, len(workloads))
	workqueue.ParallelizeUntil(context.Background(), dryRunsAtOnce, len(workloads), func(i int) {
		w := workloads[i]
		w.CompleteByModel(c.Objects)
		// A pod that was given by its size stands for any pod, and has no image.
		if c.Server != nil && w.Name != "" {
			faults[i] = c.dryRun(ctx, w)
		}
	})
	return slices.DeleteFunc(faults, func(fault error) bool { return fault == nil })
}

// dryRun returns an error if the server's answer says nothing of the pod that will be created.
func (c Completer) dryRun(ctx context.Context, w *Workload) error {
	if pending := c.whatIsPending(w); pending != "" {
		return fmt.Errorf("%s of the manifest is not applied yet", pending)
	}
	pod := w.asSent()
	if c.Manifest.serviceAccounts.Has(pod.Spec.ServiceAccountName) {
		// The account may not exist yet, and has no bearing on the pod's size or place.
		pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	created, err := c.Server.CoreV1().Pods(w.Namespace).Create(ctx, pod, options)
	if err == nil {
		w.adopt(created)
		return nil
	}
	if cause := c.whyNoRefusal(ctx, w, err); cause != nil {
		return cause
	}
	w.Forbidden = strings.TrimPrefix(err.Error(), fmt.Sprintf("pods %q is forbidden: ", pod.GenerateName))
	w.uncheckedAsCreated = nil
	return nil
}

// whatIsPending names an object of the manifest that would change what the server makes of the pod, or is empty.
func (c Completer) whatIsPending(w *Workload) string {
	same := equality.Semantic.DeepEqual
	priority := w.Spec().PriorityClassName
	runtime := ptr.Deref(w.Spec().RuntimeClassName, "")
	namespace := c.Objects.Namespaces.Get("", w.Namespace)
	switch before := c.Before; {
	case !same(before.LimitRanges.In(w.Namespace), c.Objects.LimitRanges.In(w.Namespace)):
		return "a LimitRange"
	case !same(before.PriorityClasses.Get("", priority), c.Objects.PriorityClasses.Get("", priority)):
		return "the PriorityClass " + priority
	case !same(before.RuntimeClasses.Get("", runtime), c.Objects.RuntimeClasses.Get("", runtime)):
		return "the RuntimeClass " + runtime
	case namespace != nil && !hasLabels(before.Namespaces.Get("", w.Namespace), namespace.Labels):
		return "the Namespace " + w.Namespace
	}
	return ""
}

func hasLabels(namespace *corev1.Namespace, wanted labels.Set) bool {
	return namespace != nil && labels.ValidatedSetSelector(wanted).Matches(labels.Set(namespace.Labels))
}

// whyNoRefusal returns nil if the error is the one that the workload's controller would get.
func (c Completer) whyNoRefusal(ctx context.Context, w *Workload, err error) error {
	switch message := err.Error(); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the namespace %s does not exist yet", w.Namespace)
	case apierrors.IsForbidden(err) && !c.mayCreatePods(ctx, w.Namespace):
		return fmt.Errorf("you may not create pods in %s, which a dry run needs", w.Namespace)
	case apierrors.IsForbidden(err) && strings.Contains(message, " quota: "):
		// The quota is counted over all the pods, and an update gives some of it back.
		return fmt.Errorf("a ResourceQuota of %s has no room for one more pod now", w.Namespace)
	case strings.Contains(message, "does not support dry run"):
	case !w.IsComplete:
		// The operator may add what the server misses.
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return nil
	}
	return fmt.Errorf("the dry run of %s failed: %.300w", w.Name, err)
}

func (c Completer) mayCreatePods(ctx context.Context, namespace string) bool {
	attributes := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "pods"}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
	answer, err := c.Server.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed
}

// asSent returns the first pod as its controller would send it.
func (w *Workload) asSent() *corev1.Pod {
	template := w.written.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec}
	// A made-up name cannot be taken by a pod that runs.
	pod.GenerateName = "numa-dry-run-"
	pod.Labels = template.Labels
	pod.Annotations = template.Annotations
	if w.LabelsOf != nil {
		pod.Labels = labels.Merge(pod.Labels, w.LabelsOf(0))
	}
	if w.Creator.Kind != "" {
		// Some policies refuse a pod that has no controller.
		owner := metav1.OwnerReference{
			APIVersion: w.Creator.APIVersion,
			Kind:       w.Creator.Kind,
			Name:       strings.Split(w.Name, "/")[1],
			UID:        "00000000-0000-0000-0000-000000000000",
			Controller: new(true),
		}
		pod.OwnerReferences = []metav1.OwnerReference{owner}
	}
	for _, claim := range w.ClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return pod
}

// adopt takes the server's pod, less what belongs only to the first replica.
func (w *Workload) adopt(created *corev1.Pod) {
	pod := &corev1.Pod{Spec: created.Spec}
	pod.Labels = created.Labels
	pod.Annotations = created.Annotations
	unmergeLabelKeys(pod)
	if w.LabelsOf != nil {
		for key := range w.LabelsOf(0) {
			delete(pod.Labels, key)
		}
	}
	w.Forbidden = ""
	w.MayTolerate = nil
	w.isByServer = true
	// A webhook may have named a scheduler, or added a scheduling gate.
	w.uncheckedAsCreated = kinds.UncheckedInSpec(w.object(), w.Name, &pod.Spec)
	w.setPod(pod)
}

// unmergeLabelKeys takes out what the server has added to the selectors for matchLabelKeys and mismatchLabelKeys
// (pkg/registry/core/pod/strategy.go). The server took those label values from the pod of the dry run. The real pods
// may have other values, such as another ordinal or pod-template-hash.
func unmergeLabelKeys(pod *corev1.Pod) {
	unmerge := func(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string) {
		if selector == nil {
			return
		}
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(each metav1.LabelSelectorRequirement) bool {
			value, hasLabel := pod.Labels[each.Key]
			return hasLabel && slices.Contains(keys, each.Key) && each.Operator == operator && slices.Equal(each.Values, []string{value})
		})
	}
	affinity, antiAffinity := cluster.AffinityTerms(&pod.Spec)
	for _, term := range slices.Concat(affinity, antiAffinity) {
		unmerge(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys)
		unmerge(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		unmerge(constraint.LabelSelector, metav1.LabelSelectorOpIn, constraint.MatchLabelKeys)
	}
}
