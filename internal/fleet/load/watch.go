package load

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/kubelet/admission"
)

// longestWait bounds WaitForChange. Data can go stale with no change at all, as a pod that is missing
// from its node's object grows older, and a user who may not watch pods is told of no change in them.
const longestWait = admission.MissingPodGrace

// WaitForChange returns once anything has changed since the latest Read, which must have succeeded.
// It also returns when a watch ends or cannot start, so that the caller falls back to polling.
func (c *Cluster) WaitForChange(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, longestWait)
	defer stop()
	for _, resource := range []schema.GroupVersionResource{
		{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural},
		corev1.SchemeGroupVersion.WithResource(string(fleet.PartNodes)),
		corev1.SchemeGroupVersion.WithResource(string(fleet.PartPods)),
	} {
		version, listed := c.versions[resource.Resource]
		if !listed {
			continue
		}
		watch, err := c.metadata.Resource(resource).Watch(ctx, metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			return
		}
		defer watch.Stop()
		go func() {
			<-watch.ResultChan()
			stop()
		}()
	}
	<-ctx.Done()
}
