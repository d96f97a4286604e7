package load

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Cluster reads an API server.
type Cluster struct {
	// Progress, if set, is told the running count of objects, by one goroutine at a time.
	Progress func(objects int)

	config  *rest.Config
	client  kubernetes.Interface
	dynamic dynamic.Interface
	// followed holds the objects of the latest Read, if Follow can keep them current.
	followed *fleet.Builder

	mu      sync.Mutex
	objects int
	// versions has the resourceVersion of each resource's latest cluster-wide list, for Follow.
	versions map[string]string
}

// NewCluster asks for protobuf, which decodes several times as fast as JSON.
func NewCluster(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // each list has one request in flight, which is throttle enough
	config.AcceptContentTypes = apiruntime.ContentTypeProtobuf + "," + apiruntime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return &Cluster{config: config, client: client, dynamic: dynamicClient, versions: map[string]string{}}, nil
}

// Config returns how the API server is reached.
func (c *Cluster) Config() *rest.Config { return c.config }

// Read lists the parts concurrently. A part that is forbidden is marked as missing, but it is an
// error if CustomNodeResources are forbidden.
func (c *Cluster) Read(ctx context.Context, q Query) (*fleet.Fleet, error) {
	c.objects = 0
	c.versions = map[string]string{}
	builder := q.newBuilder()
	lists, listCtx := errgroup.WithContext(ctx)
	queries := c.narrow(ctx, q)
	for _, q := range queries {
		if !q.SkipTopology {
			lists.Go(func() error { return c.readCNRs(listCtx, q, builder) })
		}
		for _, part := range c.partsOf(q) {
			lists.Go(func() error { return c.readPart(listCtx, part, builder) })
		}
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	for _, q := range queries {
		if err := c.completePods(ctx, q, builder); err != nil {
			return nil, fmt.Errorf("listing pods: %w", err)
		}
	}
	c.followed = nil
	_, hasAllPods := c.versions[string(fleet.PartPods)]
	if q.Follow && hasAllPods && queries[0].Node == "" {
		c.followed = builder
		return builder.BuildCopy(), nil
	}
	return builder.Build(), nil
}

// partsOf is the table of the built-in kinds that a Fleet holds.
func (c *Cluster) partsOf(q Query) []listing {
	type builder = fleet.Builder
	core := c.client.CoreV1()
	all := metav1.ListOptions{}
	var parts []listing
	if !q.SkipNodes {
		options := q.onNode(metav1.ObjectNameField)
		parts = append(parts, listingOf(fleet.PartNodes, options, core.Nodes().List, (*builder).AddNode))
	}
	if !q.SkipPods {
		options := q.onNode("spec.nodeName")
		if q.PodName != "" {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, q.PodName).String()
		}
		parts = append(parts, listingOf(fleet.PartPods, options, core.Pods(q.PodNamespace).List, q.addPod))
	}
	if q.Quotas {
		parts = append(parts, listingOf(fleet.PartQuotas, all, core.ResourceQuotas("").List, (*builder).AddQuota))
	}
	if q.LimitRanges {
		ranges := core.LimitRanges("")
		parts = append(parts, listingOf(fleet.PartLimitRanges, all, ranges.List, (*builder).AddLimitRange))
	}
	if q.Budgets {
		budgets := c.client.PolicyV1().PodDisruptionBudgets("")
		parts = append(parts, listingOf(fleet.PartBudgets, all, budgets.List, (*builder).AddBudget))
	}
	if q.Classes {
		priorities := c.client.SchedulingV1().PriorityClasses()
		parts = append(parts,
			listingOf(fleet.PartPriorityClasses, all, priorities.List, (*builder).AddPriorityClass),
			listingOf(
				fleet.PartRuntimeClasses,
				all,
				c.client.NodeV1().RuntimeClasses().List,
				(*builder).AddRuntimeClass,
			),
			listingOf(
				fleet.PartDeviceClasses,
				all,
				c.client.ResourceV1().DeviceClasses().List,
				(*builder).AddDeviceClass,
			),
		)
	}
	return parts
}

func (c *Cluster) readPart(ctx context.Context, l listing, builder *fleet.Builder) error {
	err := c.list(ctx, l, builder)
	switch {
	case apierrors.IsForbidden(err):
		builder.AddMissing(l.part)
	case apierrors.IsNotFound(err) && l.part == fleet.PartDeviceClasses:
		// A cluster before 1.34 lacks this API, and with it any class that serves an extended resource.
	case err != nil:
		return fmt.Errorf("listing %s: %w", l.part, err)
	}
	return nil
}

// completePods reads the further pods that show whether the objects are current.
func (c *Cluster) completePods(ctx context.Context, q Query, builder *fleet.Builder) error {
	if q.SkipPods {
		return nil
	}
	if _, listed := c.versions[string(fleet.PartPods)]; !listed {
		return c.readAllowedPods(ctx, q, builder)
	}
	builder.PodsListed(corev1.NamespaceAll)
	if q.Node == "" {
		return nil
	}
	// For an object that does not name its agent, it matters whether any other node has an agent pod.
	agents, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		LabelSelector: admission.AgentLabel + "=" + admission.AgentName,
		FieldSelector: "spec.nodeName!=",
		Limit:         1,
	})
	if err != nil {
		return err
	}
	for i := range agents.Items {
		builder.AddPod(&agents.Items[i])
	}
	return nil
}

// readAllowedPods is for a user who may not list all pods. It tries the user's namespace and the agents'.
func (c *Cluster) readAllowedPods(ctx context.Context, q Query, builder *fleet.Builder) error {
	namespaces := append(builder.AgentNamespaces(), q.Namespace)
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		// The namespace comes from an object's text, and may be no valid name at all.
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			continue
		}
		pods := c.client.CoreV1().Pods(namespace)
		err := c.list(ctx, listingOf("", q.onNode("spec.nodeName"), pods.List, q.addPod), builder)
		if apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return err
		}
		builder.PodsListed(namespace)
	}
	return nil
}

// NodeOf returns the name of the pod's node, or "" if that cannot be told.
func (c *Cluster) NodeOf(ctx context.Context, namespace, name string) string {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	pods, err := c.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: byName})
	if err != nil || len(pods.Items) == 0 {
		return ""
	}
	return pods.Items[0].Spec.NodeName
}
