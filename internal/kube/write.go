package kube

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// write asks for only the metadata of the result, since the watch is about to bring all of it.
func (r *Resource) write(ctx context.Context, request *rest.Request) (written metav1.ObjectMeta, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Param("fieldManager", FieldManager).SetHeader("Accept", metadataOnly).Do(ctx)
	if err := result.Error(); err != nil {
		return written, err
	}
	var object metav1.PartialObjectMetadata
	body, _ := result.Raw() // its error is the one above
	err = json.Unmarshal(body, &object)
	return object.ObjectMeta, err
}

// Create stores a new object, given as JSON.
func (r *Resource) Create(ctx context.Context, namespace string, object []byte) (metav1.ObjectMeta, error) {
	request := r.request(http.MethodPost).NamespaceIfScoped(namespace, namespace != "")
	return r.write(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(object))
}

// Patch is a JSON merge patch of one cluster-scoped object.
type Patch struct {
	Name, Subresource string
	Body              []byte
	// Strict refuses a field that the schema lacks, where the server would drop it.
	Strict bool
}

// Patch applies a patch.
func (r *Resource) Patch(ctx context.Context, patch Patch) (metav1.ObjectMeta, error) {
	request := r.request(http.MethodPatch).Name(patch.Name)
	if patch.Subresource != "" {
		request.SubResource(patch.Subresource)
	}
	// The default, Warn, costs the server a second pass over the whole object.
	validation := metav1.FieldValidationIgnore
	if patch.Strict {
		validation = metav1.FieldValidationStrict
	}
	return r.write(ctx, request.Param("fieldValidation", validation).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch.Body))
}

// Delete removes a cluster-scoped object, provided that it is still that very version.
func (r *Resource) Delete(ctx context.Context, object *Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}}
	return r.request(http.MethodDelete).Name(object.Name).Body(options).Do(ctx).Error()
}
