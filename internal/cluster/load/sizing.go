package load

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

// sizingKind is a kind of object that only right-sizing reads.
type sizingKind struct {
	apiVersion, kind, plural string
	add                      func(*inputs.Objects, documents.Object) error
}

func controllerKinds() []sizingKind {
	return []sizingKind{
		{"apps/v1", "Deployment", "deployments", addController},
		{"apps/v1", "StatefulSet", "statefulsets", addController},
		{"apps/v1", "DaemonSet", "daemonsets", addController},
		{"batch/v1", "CronJob", "cronjobs", addController},
	}
}

func policyKinds() []sizingKind {
	return []sizingKind{
		{"autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", addVPA},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", addHPA},
		{inputs.SPDAPIVersion, inputs.SPDKind, "serviceprofiledescriptors", addSPD},
	}
}

func metricsKind() sizingKind {
	return sizingKind{"metrics.k8s.io/v1beta1", "PodMetrics", "pods", addPodMetrics}
}

func addSizingObject(to *inputs.Objects, o documents.Object) (known bool, err error) {
	for _, k := range append(slices.Concat(controllerKinds(), policyKinds()), metricsKind()) {
		if o.Kind == k.kind && strings.HasPrefix(k.apiVersion, o.Group()+"/") {
			return true, k.add(to, o)
		}
	}
	return false, nil
}

func keyOf(o documents.Object) inputs.Key {
	return inputs.KeyOf(o.Metadata.Namespace, inputs.Reference{Kind: o.Kind, Name: o.Metadata.Name})
}

// addController keeps an object's fault with the object, so that it spoils no other workload's advice.
func addController(to *inputs.Objects, o documents.Object) error {
	controller := &inputs.Controller{
		Reference: inputs.Reference{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Metadata.Name},
	}
	to.Controllers[keyOf(o)] = controller
	var manifest workload.Manifest
	var updating struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Paused         bool
			Ordinals       struct{ Start int }
			UpdateStrategy struct {
				Type          string
				RollingUpdate struct{ Partition int }
			}
		}
	}
	fault := cmp.Or(manifest.Add(o), json.Unmarshal(o.Raw, &updating))
	if fault != nil {
		controller.Problem = fault.Error()
	} else {
		controller.Workload = manifest.Workloads[0]
	}
	controller.Paused = updating.Spec.Paused
	controller.OnDelete = updating.Spec.UpdateStrategy.Type == "OnDelete"
	controller.FirstOrdinal = updating.Spec.Ordinals.Start
	controller.Partition = updating.Spec.UpdateStrategy.RollingUpdate.Partition
	if owner := metav1.GetControllerOfNoCopy(&updating.Metadata); owner != nil {
		controller.Owner = strings.ToLower(owner.Kind) + "/" + owner.Name
	}
	return nil
}

// decodeTargeting decodes an object that points to a workload. If only its target can be read, it returns the
// fault as text, so that the fault spoils no other workload's advice.
func decodeTargeting[T any](o documents.Object, into *T) (target inputs.Reference, problem string, err error) {
	var targeting struct {
		Spec struct{ TargetRef inputs.Reference }
	}
	err = json.Unmarshal(o.Raw, &targeting)
	if err != nil {
		return target, "", documents.ExplainWrongType(err, "")
	}
	fault := quantity.Unmarshal(o.Raw, into)
	if fault != nil {
		problem = documents.ExplainWrongType(fault, "").Error()
	}
	return targeting.Spec.TargetRef, problem, nil
}

func addVPA(to *inputs.Objects, o documents.Object) error {
	vpa := &inputs.VPA{}
	target, problem, err := decodeTargeting(o, vpa)
	vpa.Namespace = o.Metadata.Namespace
	vpa.Name = o.Metadata.Name
	vpa.Spec.TargetRef = target
	vpa.Problem = problem
	to.AddVPA(vpa)
	return err
}

func addSPD(to *inputs.Objects, o documents.Object) error {
	spd := &inputs.SPD{}
	target, problem, err := decodeTargeting(o, spd)
	spd.Namespace = o.Metadata.Namespace
	spd.Name = o.Metadata.Name
	spd.Spec.TargetRef = target
	spd.Problem = problem
	to.AddSPD(spd)
	return err
}

func addHPA(to *inputs.Objects, o documents.Object) error {
	return add(o, func(hpa *autoscalingv2.HorizontalPodAutoscaler) { to.AddHPA(hpa) })
}

func addPodMetrics(to *inputs.Objects, o documents.Object) error {
	return add(o, func(metrics *inputs.PodMetrics) {
		namespace := cmp.Or(metrics.Namespace, metav1.NamespaceDefault)
		to.Metrics[kubelet.PodName{Namespace: namespace, Name: metrics.Name}] = metrics
	})
}

// ReadSizing adds the workloads' controllers, and the autoscalers and profiles of the namespace. The empty
// namespace means the cluster. It makes one list for each kind.
func (s *Server) ReadSizing(ctx context.Context, namespace string, workloads []inputs.Key, to *inputs.Objects) error {
	wanted := sets.New(workloads...)
	kinds := policyKinds()
	for _, k := range controllerKinds() {
		if !slices.ContainsFunc(workloads, func(key inputs.Key) bool { return strings.EqualFold(key.Kind(), k.kind) }) {
			continue
		}
		k.add = func(to *inputs.Objects, o documents.Object) error {
			if !wanted.Has(keyOf(o)) {
				return nil
			}
			return addController(to, o)
		}
		kinds = append(kinds, k)
	}
	for _, k := range kinds {
		err := s.listSizingKind(ctx, namespace, k, to)
		switch {
		case apierrors.IsForbidden(err):
			to.Forbidden = append(to.Forbidden, k.kind+"s")
		case err != nil && !apierrors.IsNotFound(err):
			return s.explain("listing "+k.plural, err)
		}
	}
	return nil
}

// ReadMetrics adds one sample of each pod of the namespace, or else the reason why there is none.
func (s *Server) ReadMetrics(ctx context.Context, namespace string, to *inputs.Objects) {
	err := s.listSizingKind(ctx, namespace, metricsKind(), to)
	switch {
	case apierrors.IsNotFound(err):
		to.MetricsProblem = "the cluster has no metrics API"
	case apierrors.IsForbidden(err):
		to.MetricsProblem = "the metrics API may not be read"
	case err != nil:
		to.MetricsProblem = fmt.Sprintf("the metrics API fails (%.200v)", err)
	}
}

func (s *Server) listSizingKind(ctx context.Context, namespace string, k sizingKind, to *inputs.Objects) error {
	path := pathOf(schema.FromAPIVersionAndKind(k.apiVersion, k.kind).GroupVersion(), namespace, k.plural)
	readPage := func(
		ctx context.Context,
		options metav1.ListOptions,
		_ *cluster.Builder,
	) (metav1.ListInterface, int, error) {
		page, err := s.fetchRaw(ctx, options, path...)
		if err != nil {
			return nil, 0, err
		}
		for _, raw := range page.Items {
			o, err := documents.Item(raw, k.apiVersion, k.kind)
			if err == nil {
				err = k.add(to, o)
			}
			if err != nil {
				return nil, 0, err
			}
		}
		return page, len(page.Items), nil
	}
	err := s.list(ctx, listing{readPage: readPage}, cluster.NewBuilder())
	// The API server checks rights before it looks for the resource.
	if apierrors.IsForbidden(err) && s.lacks(k) {
		return apierrors.NewNotFound(schema.GroupResource{Resource: k.plural}, "")
	}
	return err
}

// lacks asks discovery, which is open to every user. It is false where the answer is not known.
func (s *Server) lacks(k sizingKind) bool {
	served, err := s.client.Discovery().ServerResourcesForGroupVersion(k.apiVersion)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == k.plural })
}
