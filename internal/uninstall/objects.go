package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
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
	log.Info("deleted")
	return nil
}

// withdrawFromCNR writes the status first, because the zones are what a scheduler would go on trusting.
func withdrawFromCNR(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	options := metav1.UpdateOptions{FieldManager: kube.FieldManager}
	unstructured.RemoveNestedField(object.Object, "status", "topologyZone")
	unstructured.RemoveNestedField(object.Object, "status", "topologyPolicy")
	removeEntries(object, "status", "conditions", "type", func(name string) bool {
		return slices.Contains(kubelet.ConditionTypes(), kubelet.ConditionType(name))
	})
	object, err := client.UpdateStatus(ctx, object, options)
	if err != nil {
		return err
	}
	removeEntries(object, "spec", "taints", "key", isOurKey)
	removeEntries(object, "spec", "nodeResourceProperties", "propertyName", func(name string) bool {
		return slices.Contains(codec.PropertyNames(), name)
	})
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

func isOurKey(key string) bool { return strings.HasPrefix(key, kubelet.KeyPrefix) }

func removeOurMetadata(object *unstructured.Unstructured) {
	isOurs := func(key, _ string) bool { return isOurKey(key) }
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	maps.DeleteFunc(labels, isOurs)
	maps.DeleteFunc(annotations, isOurs)
	object.SetLabels(labels)
	object.SetAnnotations(annotations)
}

// removeEntries removes from the list at section.list each entry whose field nameField is one of our names.
func removeEntries(object *unstructured.Unstructured, section, list, nameField string, isOurs func(string) bool) {
	parent, _ := object.Object[section].(map[string]any)
	entries, found := parent[list].([]any)
	if !found {
		return
	}
	parent[list] = slices.DeleteFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		name, _ := fields[nameField].(string)
		return isOurs(name)
	})
}
