package load

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/fleet"
)

const pageSize = 500

// Query says which parts of a cluster a command needs.
type Query struct {
	// Node limits the read to one node.
	Node string
	// Namespace is whose pods are read where not all may be.
	Namespace string
	// SkipTopology is for a command that can do without CustomNodeResources.
	SkipTopology bool
	// Quotas asks for ResourceQuotas, and Classes for PriorityClasses, RuntimeClasses and DeviceClasses.
	Quotas, Classes bool
}

// Cluster reads an API server.
type Cluster struct {
	// Progress, if set, is told the running count of objects, by one goroutine at a time.
	Progress func(objects int)

	client   kubernetes.Interface
	metadata metadata.Interface

	mu       sync.Mutex
	objects  int
	versions map[string]string // of the latest lists, by resource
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
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return &Cluster{client: client, metadata: metadataClient}, nil
}

// Read lists the parts at once. One that is forbidden is marked missing, except CustomNodeResources.
func (c *Cluster) Read(ctx context.Context, q Query) (*fleet.Fleet, error) {
	c.objects, c.versions = 0, map[string]string{}
	builder := fleet.NewBuilder()
	lists, ctx := errgroup.WithContext(ctx)
	optional := func(part fleet.Part, read func() error) {
		lists.Go(func() error {
			if err := read(); apierrors.IsForbidden(err) {
				builder.AddMissing(part)
			} else if err != nil {
				return fmt.Errorf("listing %s: %w", part, err)
			}
			return nil
		})
	}
	if !q.SkipTopology {
		lists.Go(func() error { return c.readCNRs(ctx, q, builder) })
	}
	optional(fleet.PartNodes, func() error {
		return pages(ctx, c, string(fleet.PartNodes), q.only(metav1.ObjectNameField), c.client.CoreV1().Nodes().List, func(l *corev1.NodeList) int { return each(l.Items, builder.AddNode) })
	})
	optional(fleet.PartPods, func() error { return c.readPods(ctx, q, builder) })
	if q.Quotas {
		optional(fleet.PartQuotas, func() error {
			return pages(ctx, c, "", metav1.ListOptions{}, c.client.CoreV1().ResourceQuotas("").List, func(l *corev1.ResourceQuotaList) int { return each(l.Items, builder.AddQuota) })
		})
	}
	if q.Classes {
		optional(fleet.PartPriorityClasses, func() error {
			return pages(ctx, c, "", metav1.ListOptions{}, c.client.SchedulingV1().PriorityClasses().List, func(l *schedulingv1.PriorityClassList) int { return each(l.Items, builder.AddPriorityClass) })
		})
		optional(fleet.PartRuntimeClasses, func() error {
			return pages(ctx, c, "", metav1.ListOptions{}, c.client.NodeV1().RuntimeClasses().List, func(l *nodev1.RuntimeClassList) int { return each(l.Items, builder.AddRuntimeClass) })
		})
		optional(fleet.PartDeviceClasses, func() error { return c.readDeviceClasses(ctx, builder) })
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	return builder.Build(), nil
}

func (q Query) only(field string) metav1.ListOptions {
	if q.Node == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, q.Node).String()}
}

func (c *Cluster) readPods(ctx context.Context, q Query, builder *fleet.Builder) error {
	read := func(namespace, resource string, options metav1.ListOptions, add func(*corev1.Pod)) error {
		return pages(ctx, c, resource, options, c.client.CoreV1().Pods(namespace).List, func(l *corev1.PodList) int { return each(l.Items, add) })
	}
	err := read("", string(fleet.PartPods), q.only("spec.nodeName"), builder.AddPod)
	if apierrors.IsForbidden(err) && q.Namespace != "" {
		// The pods are marked missing whether or not this works.
		_ = read(q.Namespace, "", q.only("spec.nodeName"), builder.AddPod)
	} else if err == nil && q.Node != "" {
		// Whether other nodes have agents decides what the lack of one means here.
		agents, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: fleet.AgentSelector, FieldSelector: "spec.nodeName!=", Limit: 1})
		if err != nil {
			return err
		}
		each(agents.Items, builder.AddPod)
	}
	return err
}

func (c *Cluster) readDeviceClasses(ctx context.Context, builder *fleet.Builder) error {
	add := func(list *resourcev1.DeviceClassList) int { return each(list.Items, builder.AddDeviceClass) }
	err := pages(ctx, c, "", metav1.ListOptions{}, c.client.ResourceV1().DeviceClasses().List, add)
	// A cluster before 1.34 lacks this API, and with it any class that serves an extended resource.
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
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

// rawList leaves items undecoded, so that a damaged one spoils no other.
type rawList struct {
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (c *Cluster) readCNRs(ctx context.Context, q Query, builder *fleet.Builder) error {
	list := func(ctx context.Context, options metav1.ListOptions) (*rawList, error) {
		body, err := c.client.CoreV1().RESTClient().Get().AbsPath(path.Join("/apis", cnr.APIVersion, cnr.Plural)).
			SetHeader("Accept", apiruntime.ContentTypeJSON).Param("limit", strconv.FormatInt(options.Limit, 10)).
			Param("continue", options.Continue).Param("fieldSelector", options.FieldSelector).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		page := &rawList{}
		return page, json.Unmarshal(body, page)
	}
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	err := pages(ctx, c, cnr.Plural, q.only(metav1.ObjectNameField), list, func(l *rawList) int {
		return each(l.Items, func(raw *json.RawMessage) { decoders.Go(func() error { return addCNR(builder, *raw) }) })
	})
	switch decoding := decoders.Wait(); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("listing %s: the cluster has no such resource: install numascout first", cnr.Plural)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s is forbidden: ask for the ClusterRole numascout-viewer", cnr.Plural)
	case err != nil:
		return fmt.Errorf("listing %s: %w", cnr.Plural, err)
	default:
		return decoding
	}
}

// pages lists in pages. It keeps the list's version under the resource's name, for WaitForChange.
func pages[L metav1.ListInterface](ctx context.Context, c *Cluster, resource string, options metav1.ListOptions,
	list func(context.Context, metav1.ListOptions) (L, error), take func(L) int,
) error {
	for options.Limit = pageSize; ; {
		page, err := list(ctx, options)
		if err != nil {
			return err
		}
		c.record(resource, page.GetResourceVersion(), take(page))
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}

func (c *Cluster) record(resource, version string, objects int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions[resource] = version
	if c.objects += objects; c.Progress != nil {
		c.Progress(c.objects)
	}
}

func each[T any](items []T, add func(*T)) int {
	for i := range items {
		add(&items[i])
	}
	return len(items)
}
