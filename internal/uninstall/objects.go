package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporter"
)

// objectKind is one of the two kinds that the agent publishes. Objects stay unstructured, so that an
// update keeps the fields of another writer that our types lack.
type objectKind struct {
	resource schema.GroupVersionResource
	// withdraw removes what the agent wrote from a stored object, and keeps the rest.
	withdraw func(context.Context, dynamic.ResourceInterface, *unstructured.Unstructured) error
}

func customNodeResource() objectKind {
	resource := schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
	return objectKind{resource: resource, withdraw: withdrawFromCNR}
}

func nodeResourceTopology() objectKind {
	resource := schema.GroupVersionResource{Group: nrt.Group, Version: nrt.Version, Resource: nrt.Plural}
	return objectKind{resource: resource, withdraw: withdrawFromNRT}
}

// getManaged returns nil unless the object exists and has the label that every agent sets.
func (r remover) getManaged(ctx context.Context, kind objectKind, node string) (*unstructured.Unstructured, error) {
	object, err := r.objects.Resource(kind.resource).Get(ctx, node, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the object in %s: %w", kind.resource.Resource, err)
	case object.GetLabels()[codec.ManagedLabel] != "true":
		return nil, nil
	default:
		return object, nil
	}
}

// remove deletes an object that only agents wrote. One that holds another writer's data stays, without ours.
func (r remover) remove(ctx context.Context, kind objectKind, object *unstructured.Unstructured) error {
	if object == nil {
		return nil
	}
	client := r.objects.Resource(kind.resource)
	log := r.log.With("kind", object.GetKind(), "node", object.GetName())
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == kube.FieldManager {
			continue
		}
		if err := kind.withdraw(ctx, client, object); err != nil {
			return fmt.Errorf("removing numascout's data from the %s: %w", object.GetKind(), err)
		}
		log.Info("kept a shared object, without numascout's data", "otherWriter", entry.Manager)
		return nil
	}
	unchanged := &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{Preconditions: unchanged})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the %s: %w", object.GetKind(), err)
	}
	log.Info("deleted the object")
	return nil
}

// withdrawFromCNR writes the status first, because the zones are what a scheduler would go on trusting. The
// annotation that lists plugins' entries goes last, so that a second run still knows them.
func withdrawFromCNR(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	options := metav1.UpdateOptions{FieldManager: kube.FieldManager}
	ours := reporter.RelayedIn(object.GetAnnotations())
	status := childOf(object.Object, "status")
	delete(status, "topologyZone")
	delete(status, "topologyPolicy")
	if ours.Owns(reporter.FieldStatus, reporter.NodeMetricStatus) {
		delete(status, reporter.NodeMetricStatus)
	}
	removeEntries(status, "conditions", ours, reporter.FieldCondition, nameAt("type"))
	resources := childOf(status, "resources")
	removeKeys(childOf(resources, "allocatable"), ours, reporter.FieldAllocatable)
	removeKeys(childOf(resources, "capacity"), ours, reporter.FieldCapacity)
	removeEntries(resources, "resourcePackages", ours, reporter.FieldPackage, nameAt("packageName"))
	removeEntries(resources, "resourcePools", ours, reporter.FieldPool, nameAt("poolName"))
	object, err := client.UpdateStatus(ctx, object, options)
	if err != nil {
		return err
	}
	spec := childOf(object.Object, "spec")
	removeEntries(spec, "taints", ours, reporter.FieldTaint, taintName)
	removeEntries(spec, "nodeResourceProperties", ours, reporter.FieldProperty, nameAt("propertyName"))
	removeOurMetadata(object)
	_, err = client.Update(ctx, object, options)
	return err
}

func withdrawFromNRT(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	object.Object["zones"] = []any{} // The CRD requires the field.
	delete(object.Object, "attributes")
	removeOurMetadata(object)
	_, err := client.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	return err
}

func removeOurMetadata(object *unstructured.Unstructured) {
	ours := reporter.RelayedIn(object.GetAnnotations())
	metadata := childOf(object.Object, "metadata")
	removeKeys(childOf(metadata, "labels"), ours, reporter.FieldLabel)
	removeKeys(childOf(metadata, "annotations"), ours, reporter.FieldAnnotation)
}

// members is a part of an unstructured object. It is nil where the object lacks that part.
type members = map[string]any

func childOf(parent members, key string) members {
	child, _ := parent[key].(members)
	return child
}

func textOf(parent members, key string) string {
	text, _ := parent[key].(string)
	return text
}

func nameAt(key string) func(members) string {
	return func(entry members) string { return textOf(entry, key) }
}

func taintName(entry members) string {
	var taint cnr.Taint
	taint.Key = textOf(entry, "key")
	taint.Effect = corev1.TaintEffect(textOf(entry, "effect"))
	taint.QoSLevel = cnr.QoSLevel(textOf(entry, "qosLevel"))
	return reporter.TaintName(taint)
}

func removeKeys(entries members, ours reporter.Relayed, field reporter.Field) {
	maps.DeleteFunc(entries, func(key string, _ any) bool { return ours.Owns(field, key) })
}

func removeEntries(
	parent members, list string, ours reporter.Relayed, field reporter.Field, nameOf func(members) string,
) {
	entries, found := parent[list].([]any)
	if !found {
		return
	}
	parent[list] = slices.DeleteFunc(entries, func(item any) bool {
		entry, _ := item.(members)
		return ours.Owns(field, nameOf(entry))
	})
}
