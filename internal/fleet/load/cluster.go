package load

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Query says which parts of a cluster a command needs.
type Query struct {
	// Node limits the read to one node.
	Node string
	// Namespace is the namespace whose pods are read if the user may not list all pods.
	Namespace string
	// SkipTopology is for a command that can do without CustomNodeResources.
	SkipTopology bool
	// Quotas asks for ResourceQuotas, and Classes for PriorityClasses, RuntimeClasses and DeviceClasses.
	Quotas, Classes bool
	// LimitRanges and Budgets ask for LimitRanges and PodDisruptionBudgets.
	LimitRanges, Budgets bool
	// Templates asks for each pod's labels and spec, which it takes to place or move pods.
	Templates bool
	// Specs asks for the same, of a command that places nothing.
	Specs bool
	// NodeSelector is a label selector. The nodes that it leaves out may or may not be read.
	NodeSelector string
	// PodNamespace and PodName limit the pods. Verdicts on such a fleet would be wrong.
	PodNamespace, PodName string
	// Follow keeps the objects, so that Cluster.Follow need not read them again.
	Follow bool
	// SkipNodes and SkipPods are for a command that only wants names.
	SkipNodes, SkipPods bool
}

// For adds what it takes to judge the workloads, of which any may be nil.
func (q Query) For(workloads ...*fleet.Workload) Query {
	for _, w := range workloads {
		if w != nil {
			q.LimitRanges = true
			q.Classes = q.Classes || w.NeedsClasses()
		}
	}
	return q
}

func (q Query) newBuilder() *fleet.Builder {
	builder := fleet.NewBuilder()
	if !q.Templates && !q.Specs {
		builder.SkipTemplates()
	}
	return builder
}

// onNode returns the options that select the query's node by the given field.
func (q Query) onNode(field string) metav1.ListOptions {
	if q.Node == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, q.Node).String()}
}

// Cluster reads an API server.
type Cluster struct {
	// Progress, if set, is told the running count of objects, by one goroutine at a time.
	Progress func(objects int)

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
	return &Cluster{client: client, dynamic: dynamicClient}, nil
}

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

// listing is one list request, and what is done with its pages.
type listing struct {
	// part is empty for a list that covers only some of a resource's objects.
	part    fleet.Part
	options metav1.ListOptions
	// readPage fetches one page, adds its objects to the builder, and counts them.
	readPage func(context.Context, metav1.ListOptions, *fleet.Builder) (metav1.ListInterface, int, error)
	// flush, if set, waits for the objects that readPage adds in the background.
	flush func() error
}

type typedList interface {
	apiruntime.Object
	metav1.ListInterface
}

// listingOf adapts the List method of a typed client.
func listingOf[L typedList, T apiruntime.Object](
	part fleet.Part,
	options metav1.ListOptions,
	list func(context.Context, metav1.ListOptions) (L, error),
	add func(*fleet.Builder, T),
) listing {
	readPage := func(
		ctx context.Context,
		options metav1.ListOptions,
		to *fleet.Builder,
	) (metav1.ListInterface, int, error) {
		page, err := list(ctx, options)
		if err != nil {
			return nil, 0, err
		}
		err = meta.EachListItem(page, func(item apiruntime.Object) error {
			add(to, item.(T))
			return nil
		})
		return page, meta.LenList(page), err
	}
	return listing{part: part, options: options, readPage: readPage}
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
		parts = append(parts, listingOf(fleet.PartPods, options, core.Pods(q.PodNamespace).List, (*builder).AddPod))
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
		err := c.list(ctx, listingOf("", q.onNode("spec.nodeName"), pods.List, (*fleet.Builder).AddPod), builder)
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

// rawList leaves its items undecoded, so that a damaged item spoils no other.
type rawList struct {
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (c *Cluster) fetchCNRs(ctx context.Context, options metav1.ListOptions) (*rawList, error) {
	result := c.client.CoreV1().RESTClient().Get().
		AbsPath("/apis", cnr.APIVersion, cnr.Plural).
		SetHeader("Accept", apiruntime.ContentTypeJSON).
		VersionedParams(&options, scheme.ParameterCodec).
		Do(ctx)
	// Only Error decodes the server's Status, by which the pager knows an expired continue token.
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	page := &rawList{}
	return page, json.Unmarshal(body, page)
}

// readCNRs decodes one page's objects while it fetches the next page.
func (c *Cluster) readCNRs(ctx context.Context, q Query, builder *fleet.Builder) error {
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	readPage := func(
		ctx context.Context,
		options metav1.ListOptions,
		to *fleet.Builder,
	) (metav1.ListInterface, int, error) {
		page, err := c.fetchCNRs(ctx, options)
		if err != nil {
			return nil, 0, err
		}
		for _, raw := range page.Items {
			decoders.Go(func() error { return addCNR(to, raw) })
		}
		return page, len(page.Items), nil
	}
	err := c.list(ctx, listing{cnr.Plural, q.onNode(metav1.ObjectNameField), readPage, decoders.Wait}, builder)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("listing %s: the cluster has no such resource: install numascout first", cnr.Plural)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s is forbidden: ask for the ClusterRole numascout-viewer", cnr.Plural)
	case err != nil:
		return fmt.Errorf("listing %s: %w", cnr.Plural, err)
	}
	return nil
}

// list reads all pages of a listing into the builder.
//
// The pager starts again when its continue token expires, but only in List, which would keep every
// full object in memory. So each page is trimmed as it arrives, and the pager sees only its metadata.
func (c *Cluster) list(ctx context.Context, l listing, builder *fleet.Builder) error {
	var listed *fleet.Builder
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (apiruntime.Object, error) {
		if options.Continue == "" {
			listed = builder.Fork() // an abandoned attempt may hold objects that have been deleted since
		}
		page, objects, err := l.readPage(ctx, options, listed)
		if err != nil {
			return nil, err
		}
		c.recordPage(l.part, page.GetResourceVersion(), objects)
		return &metav1.List{ListMeta: metav1.ListMeta{Continue: page.GetContinue()}}, nil
	})
	_, _, err := pages.List(ctx, l.options)
	if l.flush != nil {
		err = cmp.Or(err, l.flush())
	}
	if err != nil {
		c.forgetVersion(l.part)
		return err
	}
	builder.Merge(listed)
	return nil
}

func (c *Cluster) recordPage(part fleet.Part, version string, objects int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions[string(part)] = version
	c.objects += objects
	if c.Progress != nil {
		c.Progress(c.objects)
	}
}

func (c *Cluster) forgetVersion(part fleet.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.versions, string(part))
}
