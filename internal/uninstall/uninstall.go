// Package uninstall removes the objects that one release's agents published. The chart runs it as a
// Helm hook, after the rest of the release has been deleted.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"

	"github.com/numascout/numascout/kubelet/codec"
)

const (
	// workers is how many nodes are cleaned at a time, which bounds the load on the API server.
	workers        = 8
	requestTimeout = time.Minute
)

type remover struct {
	release  Release
	objects  dynamic.Interface
	metadata metadata.Interface
	log      *slog.Logger
}

// Run removes the release's objects. It first waits up to patience for the agents to lose their right
// to write, since they would otherwise publish again. It is safe to repeat.
func Run(ctx context.Context, config *rest.Config, release Release, patience time.Duration, log *slog.Logger) error {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = requestTimeout
	objects, objectsErr := dynamic.NewForConfig(config)
	metadataOnly, metadataErr := metadata.NewForConfig(config)
	if err := errors.Join(objectsErr, metadataErr); err != nil {
		return fmt.Errorf("making a client for the API server: %w", err)
	}
	r := remover{release: release, objects: objects, metadata: metadataOnly, log: log}
	if err := r.awaitRevocation(ctx, patience); err != nil {
		return err
	}
	nodes, err := r.nodesWithManagedObjects(ctx)
	if err != nil {
		return err
	}
	return r.cleanNodes(ctx, nodes)
}

const accessRemedy = "check that the kubeconfig names the right cluster, and an administrator of it"

// awaitRevocation waits until the agents' ClusterRoleBinding is gone. Their pods would be the wrong
// thing to wait for, because the pod of an unreachable node is not removed until the node returns.
func (r remover) awaitRevocation(ctx context.Context, patience time.Duration) error {
	bindings := r.metadata.Resource(schema.GroupVersionResource{
		Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterrolebindings",
	})
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(context.Context) (bool, error) {
		_, err := bindings.Get(ctx, r.release.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("nothing was removed, because the ClusterRoleBinding %q still lets the agents write: "+
			"delete the release first", r.release.Name)
	}
	if err != nil {
		return fmt.Errorf("nothing was removed, because the agents' ClusterRoleBinding could not be looked up: %w; %s", err, accessRemedy)
	}
	return nil
}

func (r remover) nodesWithManagedObjects(ctx context.Context) ([]string, error) {
	nodes := sets.New[string]()
	for _, kind := range []objectKind{customNodeResource(), nodeResourceTopology()} {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return r.metadata.Resource(kind.resource).List(ctx, options)
		})
		options := metav1.ListOptions{LabelSelector: codec.ManagedLabel + "=true"}
		err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			if err == nil {
				nodes.Insert(object.GetName())
			}
			return err
		})
		// A kind whose CRD is not installed has no objects.
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("nothing was removed, because %s could not be listed: %w; %s", kind.resource.Resource, err, accessRemedy)
		}
	}
	return sets.List(nodes), nil
}

// cleanNodes goes on past a node that fails, so that as little as possible is left.
func (r remover) cleanNodes(ctx context.Context, nodes []string) error {
	var failed atomic.Int64
	workqueue.ParallelizeUntil(ctx, workers, len(nodes), func(i int) {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return r.cleanNode(ctx, nodes[i]) })
		if err != nil {
			failed.Add(1)
			r.log.Error("could not remove the objects", "node", nodes[i], "error", err)
		}
	})
	if failed.Load() > 0 {
		return fmt.Errorf("the objects of %d of %d nodes could not be removed: fix the errors above and run this again",
			failed.Load(), len(nodes))
	}
	return ctx.Err()
}

func (r remover) cleanNode(ctx context.Context, node string) error {
	cnrObject, err := r.getManaged(ctx, customNodeResource(), node)
	if err != nil {
		return err
	}
	ours, err := r.published(ctx, node, cnrObject)
	if err != nil {
		return err
	}
	if !ours {
		r.log.Info("left the objects, which this release did not write", "node", node)
		return nil
	}
	nrtObject, err := r.getManaged(ctx, nodeResourceTopology(), node)
	if err != nil {
		return err
	}
	// The CustomNodeResource goes last, because it tells a second run whose objects these are.
	if err := r.remove(ctx, nodeResourceTopology(), nrtObject); err != nil {
		return err
	}
	return r.remove(ctx, customNodeResource(), cnrObject)
}
