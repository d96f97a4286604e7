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

const acceptMetadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"

// Version identifies one stored version of one object.
type Version struct {
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
}

// write sends the request and returns the version that it produced. It asks for only the metadata
// of the result, because the watch delivers the full object anyway.
func (r *Resource) write(ctx context.Context, request *rest.Request) (Version, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Param("fieldManager", FieldManager).SetHeader("Accept", acceptMetadataOnly).Do(ctx)
	// Unlike Raw, Error decodes the server's Status, which has the reason and the message.
	if err := result.Error(); err != nil {
		return Version{}, err
	}
	body, _ := result.Raw()
	var written struct {
		Metadata Version `json:"metadata"`
	}
	err := json.Unmarshal(body, &written)
	return written.Metadata, err
}

// Create stores a new object, given as JSON.
func (r *Resource) Create(ctx context.Context, namespace string, object []byte) (Version, error) {
	request := r.request(http.MethodPost).NamespaceIfScoped(namespace, namespace != "")
	return r.write(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(object))
}

// Patch is a JSON merge patch of one cluster-scoped object.
type Patch struct {
	Name, Subresource string
	Body              []byte
	// Strict makes the server reject a field that the schema lacks, rather than drop it.
	Strict bool
}

// Patch applies a patch.
func (r *Resource) Patch(ctx context.Context, patch Patch) (Version, error) {
	request := r.request(http.MethodPatch).Name(patch.Name)
	if patch.Subresource != "" {
		request.SubResource(patch.Subresource)
	}
	// The default, Warn, costs the server a second pass over the whole object.
	validation := metav1.FieldValidationIgnore
	if patch.Strict {
		validation = metav1.FieldValidationStrict
	}
	request.Param("fieldValidation", validation)
	request.SetHeader("Content-Type", string(types.MergePatchType))
	return r.write(ctx, request.Body(patch.Body))
}

// Delete removes a cluster-scoped object, unless it has changed since it was read.
func (r *Resource) Delete(ctx context.Context, object *Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := &metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion},
	}
	return r.request(http.MethodDelete).Name(object.Name).Body(options).Do(ctx).Error()
}
