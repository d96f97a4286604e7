//go:build bench

package main

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// objectKind is the one kind of object that a scheduler reads, and that its cluster's agents write.
type objectKind struct {
	resource schema.GroupVersionResource
	name     string
	textOf   func(*synthetic.Host) []byte
}

func customNodeResources() objectKind {
	return objectKind{
		resource: schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural},
		name:     cnr.Kind,
		textOf:   func(host *synthetic.Host) []byte { return plainjson.Encode(codec.ToCNR(host.Topology)) },
	}
}

func nodeResourceTopologies() objectKind {
	return objectKind{
		resource: schema.GroupVersionResource{Group: "topology.node.k8s.io", Version: "v1alpha2", Resource: "noderesourcetopologies"},
		name:     "NodeResourceTopology",
		// No pod here leaves the phase Pending, and the fingerprint counts no such pod.
		textOf: func(host *synthetic.Host) []byte {
			totals, _ := host.Topology.ZoneTotals()
			zones := nrt.Zones(host.Topology.Machine, totals)
			return plainjson.Encode(nrt.FromNode(host.Topology, zones, nil, nrt.InformerDedicated))
		},
	}
}

// plainCRD has no schema and no status subresource, which makes 5,000 objects much quicker to store.
func (k objectKind) plainCRD() []byte {
	return fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %s
  annotations: {api-approved.kubernetes.io: "unapproved, for a benchmark"}
spec:
  group: %s
  names: {kind: %s, plural: %s}
  scope: Cluster
  versions:
  - name: %s
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, k.resource.GroupResource(), k.resource.Group, k.name, k.resource.Resource, k.resource.Version)
}

// largeCluster has many equal nodes.
type largeCluster struct {
	*cluster
	kind    objectKind
	servers map[string]*placementtest.Server
	// pods counts those that are to be bound.
	pods int
	// bindings has each pod once it is bound, with the time at which that was seen.
	bindings chan binding
}

type binding struct {
	pod  *corev1.Pod
	time time.Time
}

// mostPods is more than any benchmark binds.
const mostPods = 1 << 12

// startLargeCluster gives each node a DRA GPU on each of the NUMA nodes that are named.
func startLargeCluster(b *testing.B, kind objectKind, nodes int, gpus ...int) *largeCluster {
	c := &largeCluster{
		cluster:  startCluster(b, "1.34"),
		kind:     kind,
		servers:  map[string]*placementtest.Server{},
		bindings: make(chan binding, mostPods),
	}
	c.objects = dynamic.NewForConfigOrDie(c.server.Config).Resource(kind.resource)
	c.install(b, withoutCRD, "crds.nodeResourceTopology=false")
	path := filepath.Join(b.TempDir(), "crd.yaml")
	fixture.Write(b, path, kind.plainCRD())
	c.server.InstallCRD(b, path)
	var group errgroup.Group
	group.SetLimit(32)
	for i := range nodes {
		server := placementtest.NewServer(fmt.Sprint("node-", i))
		c.servers[server.Node.Name] = server
		if gpus != nil {
			slice := placementtest.AddGPUs(server.Host, gpus...)
			group.Go(func() error {
				_, err := c.client.ResourceV1().ResourceSlices().Create(b.Context(), slice, metav1.CreateOptions{})
				return err
			})
		}
		group.Go(func() error { return c.createHost(b, server.Host) })
	}
	fixture.Must(b, group.Wait())
	c.watchBindings(b)
	return c
}

func (c *largeCluster) watchBindings(b *testing.B) {
	factory := informers.NewSharedInformerFactory(c.client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) {
			if pod := after.(*corev1.Pod); pod.Spec.NodeName != before.(*corev1.Pod).Spec.NodeName {
				c.bindings <- binding{pod, time.Now()}
			}
		},
	})
	fixture.Must(b, err)
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())
}

func (c *largeCluster) nextBinding(b *testing.B) (next binding) {
	select {
	case next = <-c.bindings:
	case <-time.After(longestBurst):
		b.Fatal("no pod is bound")
	}
	return next
}

func (c *largeCluster) createHost(b *testing.B, host *synthetic.Host) error {
	if _, err := c.client.CoreV1().Nodes().Create(b.Context(), host.Node, metav1.CreateOptions{}); err != nil {
		return err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(c.kind.textOf(host)); err != nil {
		return err
	}
	_, err := c.objects.Create(b.Context(), object, metav1.CreateOptions{})
	return err
}

// patch does not decode the reply, which would take CPU from the scheduler.
func (c *largeCluster) patch(b *testing.B, node string, text []byte) error {
	resource := c.kind.resource
	return c.client.Discovery().RESTClient().Patch(types.MergePatchType).
		AbsPath("/apis", resource.Group, resource.Version, resource.Resource, node).Body(text).Do(b.Context()).Error()
}

func (c *largeCluster) createPods(b *testing.B, count int, newPod func(number int) *corev1.Pod) {
	var group errgroup.Group
	group.SetLimit(32)
	for number := range count {
		pod := newPod(number)
		group.Go(func() error { return c.createTolerant(b, pod) })
	}
	fixture.Must(b, group.Wait())
	c.pods += count
}

// createTolerant is for a cluster in which every node is still tainted as not ready.
func (c *largeCluster) createTolerant(b *testing.B, pod *corev1.Pod) error {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	_, err := c.client.CoreV1().Pods(pod.Namespace).Create(b.Context(), pod, metav1.CreateOptions{})
	return err
}

// agents plays the kubelets and the agents. Each admission is written at once, after the node's earlier ones.
type agents struct {
	cluster *largeCluster
	running sync.WaitGroup
	// lastWrite has, for each node with a pod, a channel that is closed once its latest object has been written.
	lastWrite         map[string]chan struct{}
	admitted, refused int
	// late adds up the times from a binding to its object.
	late atomic.Int64
}

func (c *largeCluster) newAgents() *agents {
	return &agents{cluster: c, lastWrite: map[string]chan struct{}{}}
}

func (a *agents) admit(b *testing.B, bound binding) {
	node := bound.pod.Spec.NodeName
	server := a.cluster.servers[node]
	if !server.Admit(bound.pod) {
		a.refused++
		return
	}
	a.admitted++
	text, earlier, written := a.cluster.kind.textOf(server.Host), a.lastWrite[node], make(chan struct{})
	a.lastWrite[node] = written
	a.running.Go(func() {
		defer close(written)
		if earlier != nil {
			<-earlier
		}
		if err := a.cluster.patch(b, node, text); err != nil {
			b.Error(err)
		}
		a.late.Add(int64(time.Since(bound.time)))
	})
}

func (a *agents) stopAndReport(b *testing.B) {
	a.running.Wait()
	b.ReportMetric(float64(a.refused), "refused")
	b.ReportMetric(float64(len(a.lastWrite)), "nodes-used")
	b.ReportMetric(float64(time.Duration(a.late.Load()).Milliseconds())/float64(a.admitted), "mean-ms-to-object")
}
