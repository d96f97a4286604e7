package numafit

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/placement"
)

func cnrResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
}

// checkAccess names the problems on which an informer would only retry for ever.
func checkAccess(ctx context.Context, client dynamic.Interface) error {
	_, err := client.Resource(cnrResource()).List(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster has no CRD %s: install numascout first", cnrResource().GroupResource())
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the scheduler's account needs list and watch on %s: %w", cnrResource().GroupResource(), err)
	default:
		return fmt.Errorf("listing CustomNodeResources: %w", err)
	}
}

// watch keeps the cluster up to date. The scheduler starts the informers of pods and nodes later.
func (p *Plugin) watch(ctx context.Context, client dynamic.Interface) error {
	core := p.handle.SharedInformerFactory().Core().V1()
	pods, err := core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { p.cluster.SetPod(object.(*corev1.Pod)) },
		UpdateFunc: func(before, after any) { p.updatePod(before.(*corev1.Pod), after.(*corev1.Pod)) },
		DeleteFunc: func(object any) { p.cluster.DeletePod(deleted[*corev1.Pod](object)) },
	})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	p.podsSynced = pods.HasSynced
	_, err = core.Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { p.cluster.AddNode(object.(*corev1.Node)) },
	})
	if err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	go p.wakePods(klog.FromContext(ctx))
	go wait.Until(p.cluster.Sweep, placement.SweepInterval, ctx.Done())
	return p.watchObjects(ctx, client)
}

func (p *Plugin) updatePod(before, after *corev1.Pod) {
	// After a break in the watch, a pod that was replaced under the same name comes as an update.
	if before.UID != after.UID {
		p.cluster.DeletePod(before)
	}
	p.cluster.SetPod(after)
}

// decodedObject is all that the informer keeps of a CustomNodeResource.
type decodedObject struct {
	metav1.ObjectMeta
	report *placement.Report
}

// watchObjects has an informer of its own. As a cluster event, the object would get a second informer,
// which could requeue a pod before this one has stored the change.
func (p *Plugin) watchObjects(ctx context.Context, client dynamic.Interface) error {
	logger := klog.FromContext(ctx)
	// The objects arrive unstructured, so that one that cannot be decoded does not stop the whole list.
	informer := dynamicinformer.NewFilteredDynamicInformer(client, cnrResource(), "", 0, nil, nil).Informer()
	transformErr := informer.SetTransform(func(object any) (any, error) {
		raw, isRaw := object.(*unstructured.Unstructured)
		if !isRaw {
			return object, nil
		}
		return decodeObject(logger, raw)
	})
	set := func(object any) {
		decoded := object.(*decodedObject)
		p.cluster.SetReport(decoded.Name, decoded.report)
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, object any) { set(object) },
		DeleteFunc: func(object any) { p.cluster.SetReport(deleted[*decodedObject](object).Name, nil) },
	})
	if err := errors.Join(transformErr, err); err != nil {
		return fmt.Errorf("watching CustomNodeResources: %w", err)
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return fmt.Errorf("waiting for the list of CustomNodeResources: %w", ctx.Err())
	}
	return nil
}

func decodeObject(logger klog.Logger, raw *unstructured.Unstructured) (*decodedObject, error) {
	raw.SetManagedFields(nil)
	text, err := raw.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encoding the CustomNodeResource %q: %w", raw.GetName(), err)
	}
	report, err := placement.DecodeReport(text)
	if err != nil {
		logger.V(2).Info("The node's CustomNodeResource cannot be used", "node", raw.GetName(), "err", err)
	}
	meta := metav1.ObjectMeta{Name: raw.GetName(), ResourceVersion: raw.GetResourceVersion()}
	return &decodedObject{ObjectMeta: meta, report: report}, nil
}

// deleted returns the last known state of a deleted object.
func deleted[T any](object any) T {
	if tombstone, missed := object.(cache.DeletedFinalStateUnknown); missed {
		object = tombstone.Obj
	}
	return object.(T)
}

// store reads the scheduler's own informers.
type store struct {
	pods  listers.PodLister
	nodes listers.NodeLister
}

func newStore(factory informers.SharedInformerFactory) store {
	return store{pods: factory.Core().V1().Pods().Lister(), nodes: factory.Core().V1().Nodes().Lister()}
}

func (s store) HasPod(pod *corev1.Pod) bool {
	stored, err := s.pods.Pods(pod.Namespace).Get(pod.Name)
	return err == nil && stored.UID == pod.UID
}

func (s store) Node(name string) *corev1.Node {
	// A lister's only error is that the object is not found.
	node, _ := s.nodes.Get(name)
	return node
}
