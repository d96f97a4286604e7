package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// longestWait bounds Follow. Data can go stale with no change at all, as a pod that is missing from its
// node's object grows older, and a user who may not watch pods is told of no change in them.
const longestWait = admission.MissingPodGrace

// gatherTime is how long Follow goes on after the first change, to take in those that come with it.
const gatherTime = 250 * time.Millisecond

// Follow waits until something has changed since the latest Read or Follow, which must have succeeded. It
// returns the cluster with those changes. It returns nil if the caller has to Read again: after a read of only
// a part of the cluster, when the cluster gets its first DeviceClass, and when a watch ends or cannot start.
func (s *Server) Follow(ctx context.Context) *cluster.Cluster {
	ctx, stop := context.WithTimeout(ctx, longestWait)
	defer stop()
	gather := sync.OnceFunc(func() { time.AfterFunc(gatherTime, stop) })
	watches, watchCtx := errgroup.WithContext(ctx)
	for resource, version := range maps.Clone(s.versions) {
		watches.Go(func() error { return s.follow(watchCtx, resource, version, gather) })
	}
	if watches.Wait() != nil || s.followed == nil {
		return nil
	}
	return asLive(s.followed.BuildCopy())
}

// follow applies one resource's changes until the context ends.
func (s *Server) follow(ctx context.Context, resource, version string, changed func()) error {
	options := metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true}
	var stream watch.Interface
	var err error
	switch resource {
	case cnr.Plural:
		objects := schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
		stream, err = s.dynamic.Resource(objects).Watch(ctx, options)
	case string(cluster.PartNodes):
		stream, err = s.client.CoreV1().Nodes().Watch(ctx, options)
	case string(cluster.PartPods):
		stream, err = s.client.CoreV1().Pods("").Watch(ctx, options)
	case string(cluster.PartDeviceClasses):
		stream, err = s.client.ResourceV1().DeviceClasses().Watch(ctx, options)
	case string(cluster.PartResourceSlices):
		stream, err = s.client.ResourceV1().ResourceSlices().Watch(ctx, options)
	case string(cluster.PartResourceClaims):
		stream, err = s.client.ResourceV1().ResourceClaims("").Watch(ctx, options)
	case string(cluster.PartTaintRules):
		stream, err = s.client.ResourceV1().DeviceTaintRules().Watch(ctx, options)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, isObject := event.Object.(metav1.Object)
		if !isObject || event.Type == watch.Error {
			break
		}
		if event.Type != watch.Bookmark {
			if err := s.apply(event.Object, event.Type == watch.Deleted); err != nil {
				return err
			}
			changed()
		}
		s.mu.Lock()
		s.versions[resource] = object.GetResourceVersion()
		s.mu.Unlock()
	}
	if ctx.Err() == nil {
		return fmt.Errorf("the watch of %s has ended", resource)
	}
	return nil
}

func (s *Server) apply(object apiruntime.Object, deleted bool) error {
	builder := s.followed
	if builder == nil {
		return nil
	}
	switch object := object.(type) {
	case *corev1.Pod:
		if deleted {
			builder.RemovePod(kubelet.PodName{Namespace: object.Namespace, Name: object.Name})
		} else {
			builder.AddPod(object)
		}
	case *corev1.Node:
		if deleted {
			builder.RemoveNode(object.Name)
		} else {
			builder.AddNode(object)
		}
	case *unstructured.Unstructured:
		if deleted {
			builder.RemoveCNR(object.GetName())
			return nil
		}
		raw, err := object.MarshalJSON()
		return cmp.Or(err, addCNR(builder, raw))
	case cluster.Object:
		if _, isClass := object.(*resourcev1.DeviceClass); isClass && !builder.HasDeviceClass() {
			return errors.New("the first DeviceClass has come, and DRA's other kinds have not been read")
		}
		builder.Remove(object)
		if !deleted {
			builder.Add(object)
		}
	}
	return nil
}
