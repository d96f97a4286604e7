//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
)

var (
	cnrResource = schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
	nrtResource = schema.GroupVersionResource{Group: nrt.Group, Version: nrt.Version, Resource: nrt.Plural}
)

func (l *lab) adminConfig() *rest.Config {
	l.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", l.kubeconfig())
	l.must(err)
	return config
}

func (l *lab) client() kubernetes.Interface {
	l.Helper()
	config := l.adminConfig()
	config.QPS = -1
	return kubernetes.NewForConfigOrDie(config)
}

// history collects every version of the node's two objects, since polling would miss a brief wrong one.
type history struct {
	mutex sync.Mutex
	seen  []*unstructured.Unstructured
	err   error
}

// watchObjects starts a history with the present versions.
func (l *lab) watchObjects() *history {
	l.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	l.Cleanup(cancel)
	h := &history{}
	for _, resource := range []schema.GroupVersionResource{cnrResource, nrtResource} {
		client := dynamic.NewForConfigOrDie(l.adminConfig()).Resource(resource)
		list, err := client.List(ctx, metav1.ListOptions{})
		l.must(err)
		for _, item := range list.Items {
			h.add(&item)
		}
		watcher, err := watchtools.NewRetryWatcherWithContext(
			ctx,
			list.GetResourceVersion(),
			&cache.ListWatch{WatchFuncWithContext: client.Watch},
		)
		l.must(err)
		go func() {
			for event := range watcher.ResultChan() {
				h.add(event.Object)
			}
		}()
	}
	return h
}

func (h *history) add(object runtime.Object) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if version, isObject := object.(*unstructured.Unstructured); !isObject {
		h.err = fmt.Errorf("the watch has lost versions: %v", object)
	} else if version.GetName() == nodeName {
		h.seen = append(h.seen, version)
	}
}

// versions returns those seen so far, oldest first.
func (h *history) versions(l *lab) (cnrs []cnr.CustomNodeResource, nrts []v1alpha2.NodeResourceTopology) {
	l.Helper()
	h.mutex.Lock()
	seen, err := slices.Clone(h.seen), h.err
	h.mutex.Unlock()
	l.must(err)
	for _, version := range seen {
		if version.GetKind() == cnr.Kind {
			cnrs = append(cnrs, convert[cnr.CustomNodeResource](l, version))
		} else {
			nrts = append(nrts, convert[v1alpha2.NodeResourceTopology](l, version))
		}
	}
	return cnrs, nrts
}

func convert[T any](l *lab, version *unstructured.Unstructured) (object T) {
	l.Helper()
	l.must(runtime.DefaultUnstructuredConverter.FromUnstructured(version.Object, &object))
	return object
}
