package numafit

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	listers "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/internal/placement/cache"
	"github.com/numascout/numascout/kubelet"
)

// watch keeps the cluster up to date. The scheduler starts the informers of pods and nodes later.
func (p *Plugin) watch(ctx context.Context, objects *objectSource) error {
	core := p.handle.SharedInformerFactory().Core().V1()
	pods, err := core.Pods().Informer().AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, existed bool) { p.addPod(object.(*corev1.Pod), existed) },
		UpdateFunc: func(before, after any) { p.updatePod(before.(*corev1.Pod), after.(*corev1.Pod)) },
		DeleteFunc: func(object any) { p.cluster.DeletePod(deleted[*corev1.Pod](object)) },
	})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	p.podsSynced = pods.HasSynced
	_, err = core.Nodes().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { p.cluster.AddNode(object.(*corev1.Node)) },
		UpdateFunc: func(before, after any) { p.updateNode(before.(*corev1.Node), after.(*corev1.Node)) },
	})
	if err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	go p.wakePods(klog.FromContext(ctx))
	go wait.Until(func() { p.sweep(klog.FromContext(ctx)) }, cache.SweepInterval, ctx.Done())
	return p.watchObjects(ctx, objects)
}

func (p *Plugin) sweep(logger klog.Logger) {
	p.activate(logger, p.cluster.Sweep()...)
	if p.steering != nil {
		p.steering.reservations.sweep()
	}
}

func (p *Plugin) addPod(pod *corev1.Pod, existed bool) {
	if existed {
		p.cluster.AddExistingPod(pod)
	} else {
		p.cluster.SetPod(pod)
	}
}

// updateNode is for the changes that the scheduler has no event for.
func (p *Plugin) updateNode(before, after *corev1.Node) {
	isSameKubelet := before.UID == after.UID && before.Status.NodeInfo == after.Status.NodeInfo
	if !isSameKubelet || !equality.Semantic.DeepEqual(before.Status.Features, after.Status.Features) {
		p.cluster.AddNode(after)
		p.cluster.Touch(after.Name)
	}
}

func (p *Plugin) updatePod(before, after *corev1.Pod) {
	// After a break in the watch, a pod that was replaced under the same name comes as an update.
	if before.UID != after.UID {
		p.cluster.DeletePod(before)
	}
	p.cluster.SetPod(after)
}

// deleted returns the last known state of a deleted object.
func deleted[T any](object any) T {
	if tombstone, missed := object.(toolscache.DeletedFinalStateUnknown); missed {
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

func (s store) Pod(name kubelet.PodName) *corev1.Pod {
	// A lister's only error is that the object is not found.
	pod, _ := s.pods.Pods(name.Namespace).Get(name.Name)
	return pod
}

func (s store) Node(name string) *corev1.Node {
	node, _ := s.nodes.Get(name)
	return node
}
