package numafit

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/placement"
)

// decodedObject is all that is kept of a CustomNodeResource. It is decoded straight from the API server's JSON.
type decodedObject struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	report *placement.Report
	// problem says why the report is of no use.
	problem error
}

// UnmarshalJSON fails only for bad metadata, so that one damaged object does not stop the whole list.
func (o *decodedObject) UnmarshalJSON(text []byte) error {
	var head kube.Object
	if err := head.UnmarshalJSON(text); err != nil {
		return err
	}
	o.TypeMeta = head.TypeMeta
	o.ObjectMeta = metav1.ObjectMeta{Name: head.Name, ResourceVersion: head.ResourceVersion}
	// This annotation marks the bookmark that ends a streamed list. The others can be large.
	if value, found := head.Annotations[metav1.InitialEventsAnnotationKey]; found {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, metav1.InitialEventsAnnotationKey, value)
	}
	o.report, o.problem = placement.DecodeReport(text)
	return nil
}

// DeepCopyObject implements runtime.Object. It shares the content, which never changes.
func (o *decodedObject) DeepCopyObject() runtime.Object { return new(*o) }

type decodedList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*decodedObject `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *decodedList) DeepCopyObject() runtime.Object {
	return &decodedList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
}

// newObjectSource lists and watches CustomNodeResources as decodedObjects.
func newObjectSource(config *rest.Config) (*cache.ListWatch, error) {
	version := schema.GroupVersion{Group: cnr.Group, Version: cnr.Version}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(version.WithKind(cnr.Kind), &decodedObject{})
	scheme.AddKnownTypeWithName(version.WithKind(cnr.Kind+"List"), &decodedList{})
	metav1.AddToGroupVersion(scheme, version)
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &version,
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for CustomNodeResources: %w", err)
	}
	return cache.NewListWatchFromClient(client, cnr.Plural, metav1.NamespaceAll, fields.Everything()), nil
}

// checkAccess names the problems on which an informer would only retry for ever.
func checkAccess(ctx context.Context, source *cache.ListWatch) error {
	resource := schema.GroupResource{Group: cnr.Group, Resource: cnr.Plural}
	_, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster has no CRD %s: install numascout first", resource)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the scheduler's account needs list and watch on %s: %w", resource, err)
	default:
		return fmt.Errorf("listing CustomNodeResources: %w", err)
	}
}

// watchObjects has an informer of its own. As a cluster event, the object would get a second informer,
// which could requeue a pod before this one has stored the change.
func (p *Plugin) watchObjects(ctx context.Context, source *cache.ListWatch) error {
	logger := klog.FromContext(ctx)
	set := func(object any) {
		decoded := object.(*decodedObject)
		if err := decoded.problem; err != nil {
			logger.V(2).Info("The node's CustomNodeResource cannot be used", "node", decoded.Name, "err", err)
		}
		p.cluster.SetReport(decoded.Name, decoded.report)
	}
	informer := cache.NewSharedInformer(source, &decodedObject{}, 0)
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, object any) { set(object) },
		DeleteFunc: func(object any) { p.cluster.SetReport(deleted[*decodedObject](object).Name, nil) },
	})
	if err != nil {
		return fmt.Errorf("watching CustomNodeResources: %w", err)
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return fmt.Errorf("waiting for the list of CustomNodeResources: %w", ctx.Err())
	}
	return nil
}
