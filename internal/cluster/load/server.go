// Package load reads a cluster from an API server or from files. It changes nothing.
package load

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxListsAtOnce bounds the load on the API server where many nodes are read one by one.
const maxListsAtOnce = 32

// Server reads an API server.
type Server struct {
	// Progress, if set, is told the running count of objects, by one goroutine at a time.
	Progress func(objects int)

	config  *rest.Config
	client  kubernetes.Interface
	dynamic dynamic.Interface
	// followed holds the objects of the latest Read, if Follow can keep them current.
	followed *cluster.Builder

	mu      sync.Mutex
	objects int
	// versions has the resourceVersion of each resource's latest cluster-wide list, for Follow.
	versions map[string]string
}

// NewServer asks for protobuf, which decodes several times as fast as JSON.
func NewServer(config *rest.Config) (*Server, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // each list has one request in flight, which is throttle enough
	config.AcceptContentTypes = apiruntime.ContentTypeProtobuf + "," + apiruntime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's settings for %s cannot be used: %w", config.Host, err)
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's settings for %s cannot be used: %w", config.Host, err)
	}
	return &Server{config: config, client: client, dynamic: dynamicClient, versions: map[string]string{}}, nil
}

// Config returns how the API server is reached.
func (s *Server) Config() *rest.Config { return s.config }

// Client returns the client, for a dry run.
func (s *Server) Client() kubernetes.Interface { return s.client }

// Read lists the parts concurrently. A part that is forbidden is marked as missing, but it is an
// error if CustomNodeResources are forbidden, unless the query has Pods.
func (s *Server) Read(ctx context.Context, q Query) (*cluster.Cluster, error) {
	s.objects = 0
	s.versions = map[string]string{}
	builder := q.newBuilder()
	queries, err := s.narrow(ctx, q, builder)
	if err != nil {
		return nil, err
	}
	lists, listCtx := errgroup.WithContext(ctx)
	lists.SetLimit(maxListsAtOnce)
	for _, q := range queries {
		if !q.SkipTopology {
			lists.Go(func() error { return s.readCNRs(listCtx, q, builder) })
		}
		for _, part := range s.partsOf(q) {
			// Once the list for one node has been forbidden, those for the others would be too.
			if q.Node == "" || !builder.Lacks(part.part) {
				lists.Go(func() error { return s.readPart(listCtx, part, builder) })
			}
		}
		if slices.Contains(q.Parts, cluster.PartDeviceClasses) {
			lists.Go(func() error { return s.readDRA(listCtx, q, builder) })
		}
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	if err := s.completePods(ctx, queries, builder); err != nil {
		return nil, s.explain("listing pods", err)
	}
	s.followed = nil
	_, hasAllPods := s.versions[string(cluster.PartPods)]
	if q.Follow && hasAllPods && queries[0].Node == "" {
		s.followed = builder
		return asLive(builder.BuildCopy()), nil
	}
	return asLive(builder.Build()), nil
}

func asLive(c *cluster.Cluster) *cluster.Cluster {
	c.IsLive = true
	return c
}

// partsOf returns the lists of built-in kinds that the query needs.
func (s *Server) partsOf(q Query) (parts []listing) {
	core := corev1.SchemeGroupVersion
	if !q.SkipNodes {
		options := q.onNode(metav1.ObjectNameField)
		parts = append(parts, s.listingOf(cluster.PartNodes, options, q.add, pathOf(core, "", cluster.PartNodes)))
	}
	if !q.SkipPods {
		options := q.podsOnNode()
		if q.PodName != "" {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, q.PodName).String()
		}
		parts = append(parts, s.listingOf(cluster.PartPods, options, q.add, pathOf(core, q.PodNamespace, cluster.PartPods)))
	}
	for _, kind := range cluster.Kinds() {
		if slices.Contains(q.Parts, kind.Part) && kind.Group != resourcev1.GroupName {
			parts = append(parts, s.listingsOf(kind, q)...)
		}
	}
	return parts
}

func (s *Server) listingsOf(kind cluster.Kind, q Query) (parts []listing) {
	namespaces := []string{metav1.NamespaceAll}
	bearOnOthers := []cluster.Part{cluster.PartPDBs, cluster.PartResourceClaims, cluster.PartStorageCapacities}
	if kind.Namespaced && !slices.Contains(bearOnOthers, kind.Part) && q.Namespaces != nil {
		namespaces = q.Namespaces
	}
	for _, namespace := range namespaces {
		path := pathOf(kind.GroupVersion(), namespace, kind.Part)
		parts = append(parts, s.listingOf(kind.Part, metav1.ListOptions{}, q.add, path))
	}
	return parts
}

// readDRA lists the DeviceClasses first. Without one no claim can be allocated, so the other kinds are left unread.
func (s *Server) readDRA(ctx context.Context, q Query, builder *cluster.Builder) error {
	path := pathOf(resourcev1.SchemeGroupVersion, metav1.NamespaceAll, cluster.PartDeviceClasses)
	err := s.readPart(ctx, s.listingOf(cluster.PartDeviceClasses, metav1.ListOptions{}, q.add, path), builder)
	if err != nil || !builder.HasDeviceClass() {
		return err
	}
	lists, ctx := errgroup.WithContext(ctx)
	for _, kind := range cluster.Kinds() {
		isUnused := kind.Part == cluster.PartClaimTemplates && q.Templates == OfPodsInFlight
		if kind.Group != resourcev1.GroupName || kind.Part == cluster.PartDeviceClasses || isUnused {
			continue
		}
		for _, part := range s.listingsOf(kind, q) {
			lists.Go(func() error { return s.readPart(ctx, part, builder) })
		}
	}
	return lists.Wait()
}

func (s *Server) readPart(ctx context.Context, l listing, builder *cluster.Builder) error {
	err := s.list(ctx, l, builder)
	switch {
	case apierrors.IsForbidden(err):
		builder.AddMissing(l.part)
	case apierrors.IsNotFound(err) && l.part == cluster.PartDeviceClasses:
		// A cluster before 1.34 lacks this API, and with it any class that serves an extended resource. It may have
		// devices in an earlier version of the API.
		builder.AddMissing(cluster.PartResourceSlices)
	case apierrors.IsNotFound(err) && l.part == cluster.PartTaintRules:
		// This version of the API has them from 1.37. Before that they are off by default.
	case err != nil:
		return s.explain("listing "+string(l.part), err)
	}
	return nil
}

// completePods reads the further pods that show whether the objects are current.
func (s *Server) completePods(ctx context.Context, queries []Query, builder *cluster.Builder) error {
	if len(queries) == 0 || queries[0].SkipPods {
		return nil
	}
	if _, listed := s.versions[string(cluster.PartPods)]; !listed {
		return s.readAllowedPods(ctx, queries, builder)
	}
	builder.PodsListed(corev1.NamespaceAll)
	if queries[0].Node == "" || builder.HasAgentOnANode() {
		return nil
	}
	// For an object that does not name its agent, it matters whether any other node has an agent pod.
	agents, err := s.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		LabelSelector: admission.AgentLabel + "=" + admission.AgentName,
		FieldSelector: "spec.nodeName!=",
		Limit:         1,
	})
	if err != nil {
		return err
	}
	for i := range agents.Items {
		queries[0].add(builder, &agents.Items[i])
	}
	return nil
}

// readAllowedPods is for a user who may not list all pods. It tries the user's namespace and the agents'.
func (s *Server) readAllowedPods(ctx context.Context, queries []Query, builder *cluster.Builder) error {
	namespaces := append(builder.AgentNamespaces(), queries[0].Namespace)
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		// The namespace comes from an object's text, and may be no valid name at all.
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			continue
		}
		path := pathOf(corev1.SchemeGroupVersion, namespace, cluster.PartPods)
		lists, listCtx := errgroup.WithContext(ctx)
		lists.SetLimit(maxListsAtOnce)
		for _, q := range queries {
			lists.Go(func() error { return s.list(listCtx, s.listingOf("", q.podsOnNode(), q.add, path), builder) })
		}
		switch err := lists.Wait(); {
		case err == nil:
			builder.PodsListed(namespace)
		case !apierrors.IsForbidden(err):
			return err
		}
	}
	return nil
}
