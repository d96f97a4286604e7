package numafit

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/codec"
)

// objectSource lists and watches CustomNodeResources as decodedObjects.
type objectSource struct {
	client   *rest.RESTClient
	informer cache.SharedInformer
}

func newObjectSource(config *rest.Config) (*objectSource, error) {
	version := schema.GroupVersion{Group: cnr.Group, Version: cnr.Version}
	scheme := runtime.NewScheme()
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
	s := &objectSource{client: client}
	s.informer = cache.NewSharedInformer(&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, &decodedObject{}, 0)
	return s, nil
}

func (s *objectSource) request(options metav1.ListOptions) *rest.Request {
	return s.client.Get().Resource(cnr.Plural).VersionedParams(&options, metav1.ParameterCodec)
}

func (s *objectSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.request(options).Do(ctx).Get()
}

func (s *objectSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := s.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), newEventDecoder(body, s.storedReport), reporter), nil
}

// storedReport returns nil for an object that the informer does not have.
func (s *objectSource) storedReport(name string) *placement.Report {
	// A store in memory has no error to give.
	if stored, found, _ := s.informer.GetStore().GetByKey(name); found {
		return stored.(*decodedObject).report
	}
	return nil
}

// checkAccess names the problems on which an informer would only retry for ever.
func (s *objectSource) checkAccess(ctx context.Context) error {
	resource := schema.GroupResource{Group: cnr.Group, Resource: cnr.Plural}
	_, err := s.list(ctx, metav1.ListOptions{Limit: 1})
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
func (p *Plugin) watchObjects(ctx context.Context, source *objectSource) error {
	logger := klog.FromContext(ctx)
	set := func(before, after *decodedObject) {
		// Every object lacks its zones for a moment after its creation.
		isNews := before.problem == nil || errors.Is(before.problem, codec.ErrNoZones)
		if isNews && after.problem != nil && !errors.Is(after.problem, codec.ErrNoZones) {
			logger.Error(after.problem, "The node is untrusted, since its CustomNodeResource cannot be used; "+
				"its numascout pod's log says whether that can write it", "node", after.Name)
		}
		p.cluster.SetReport(after.Name, after.report)
	}
	registration, err := source.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { set(&decodedObject{}, object.(*decodedObject)) },
		UpdateFunc: func(before, after any) { set(before.(*decodedObject), after.(*decodedObject)) },
		DeleteFunc: func(object any) { p.cluster.SetReport(deleted[*decodedObject](object).Name, nil) },
	})
	if err != nil {
		return fmt.Errorf("watching CustomNodeResources: %w", err)
	}
	go source.informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return fmt.Errorf("waiting for the list of CustomNodeResources: %w", ctx.Err())
	}
	return nil
}
