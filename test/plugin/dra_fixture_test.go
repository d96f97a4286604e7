package plugin

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// gpuCluster has nodes of two NUMA nodes, each with 16 CPUs and 4 GPUs. Its slices give PCI addresses and no NUMA node.
type gpuCluster struct {
	tb     testing.TB
	hosts  []*synthetic.Host
	class  *resourcev1.DeviceClass
	slices []*resourcev1.ResourceSlice
	claims []*resourcev1.ResourceClaim
	// others has whatever else the cluster holds.
	others []cluster.Object
}

func newGPUCluster(tb testing.TB, nodes int) *gpuCluster {
	c := &gpuCluster{tb: tb, class: placementtest.GPUClass()}
	c.class.Spec.ExtendedResourceName = new("example.test/gpu")
	for i := range nodes {
		hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 16, Threads: 1, MemoryPerNUMA: 64 * synthetic.Gi}
		host := synthetic.New(fmt.Sprint("n", i), hardware).Label("pool", "gpu")
		host.Topology.Config.Version = "v1.37.2"
		host.Run("idle-"+host.Node.Name, synthetic.App("app", "")).OwnerReferences = controlledBy("DaemonSet", "idle")
		c.hosts = append(c.hosts, host)
		c.slices = append(c.slices, placementtest.AddGPUs(host, 0, 0, 0, 0, 1, 1, 1, 1))
	}
	for _, count := range []int64{1, 2, 4, 8} {
		template := &resourcev1.ResourceClaimTemplate{}
		template.Namespace, template.Name = metav1.NamespaceDefault, fmt.Sprint("gpus-", count)
		template.Spec.Spec = placementtest.GPUClaim("", count).Spec
		c.others = append(c.others, template)
	}
	return c
}

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: "owner", Controller: new(true)}}
}

// run adds a pod of a StatefulSet of its name, which is not pinned, and whose claim from a template holds the GPUs.
func (c *gpuCluster) run(name string, node int, gpus ...int) (*corev1.Pod, *resourcev1.ResourceClaim) {
	host := c.hosts[node]
	pod := placementtest.WithClaim(host.Run(name+"-0", synthetic.App("app", "cpu=100m")))
	pod.OwnerReferences = controlledBy("StatefulSet", name)
	pod.Spec.ResourceClaims[0] = corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new(fmt.Sprint("gpus-", len(gpus)))}
	claim := placementtest.GPUClaim(name, int64(len(gpus)))
	here := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{host.Node.Name}}
	claim.Status.Allocation = &resourcev1.AllocationResult{
		NodeSelector: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{here}}},
		},
	}
	for _, gpu := range gpus {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{
			Request: "gpu", Driver: placementtest.GPUDriver, Pool: host.Node.Name, Device: fmt.Sprint("gpu-", gpu),
		})
	}
	reserve(claim, pod)
	c.claims = append(c.claims, claim)
	return pod, claim
}

// runScheduler adds a replica of our scheduler, as the chart labels it.
func (c *gpuCluster) runScheduler(arguments ...string) {
	host := c.hosts[0]
	pod := host.Run(fmt.Sprint("scheduler-", len(host.Pods)), synthetic.App("scheduler", ""))
	pod.Labels = map[string]string{"app.kubernetes.io/name": "numascout-scheduler"}
	pod.Spec.Containers[0].Args = arguments
}

// reserve adds a user to the claim.
func reserve(claim *resourcev1.ResourceClaim, pod *corev1.Pod) {
	user := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID}
	claim.Status.ReservedFor = append(claim.Status.ReservedFor, user)
}

func nameClaim(pod *corev1.Pod, claim *resourcev1.ResourceClaim) {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim.Name}}
}

func (c *gpuCluster) file() string {
	var objects []any
	add := func(object cluster.Object) {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		fixture.Must(c.tb, err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		objects = append(objects, object)
	}
	for _, host := range c.hosts {
		objects = append(objects, host.Node, codec.ToCNR(host.Topology))
		for _, pod := range host.Pods {
			add(pod)
		}
	}
	add(c.class)
	for _, slice := range c.slices {
		add(slice)
	}
	for _, claim := range c.claims {
		add(claim)
	}
	for _, object := range c.others {
		add(object)
	}
	return jsonFile(c.tb, objects...)
}

func (c *gpuCluster) numa(line string) result { return numa(c.tb, line, "--from", c.file()) }

// ask gives a command a manifest.
func (c *gpuCluster) ask(manifest string, args ...string) result {
	return numaWithInput(c.tb, manifest, append(args, "-f", "-", "--from", c.file())...)
}

// gpuJob returns the manifest of pinned pods whose one claim has that source, such as "resourceClaimName: shared".
func gpuJob(name, scheduler string, pods, cpus int, source string) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {parallelism: %d, template: {spec: {
  schedulerName: %s, restartPolicy: Never, resourceClaims: [{name: gpu, %s}],
  containers: [{name: app, image: app, resources: {limits: {cpu: %d, memory: 1Gi}, claims: [{name: gpu}]}}]}}}}
`, name, pods, scheduler, source, cpus)
}

func gpus(count int) string { return fmt.Sprint("resourceClaimTemplateName: gpus-", count) }
