package load

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/fleet"
)

// WaitForChange returns once anything has changed since the latest Read. It also returns when a
// watch ends or cannot start, so that a caller that reads again falls back to polling.
func (c *Cluster) WaitForChange(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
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
