package agreement

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/informers"
	clientcache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/numascout/numascout/kubelet/codec"
	judge "github.com/numascout/numascout/test/agreement"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// filters is the plugins of kube-scheduler that kubectl numa models, apart from NodeResourcesFit.
func filters() []string {
	return []string{
		names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts,
		names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
		names.PodTopologySpread, names.InterPodAffinity,
	}
}

// cluster is objects as the API server stores them. The hosts' own lists of pods are not used.
type cluster struct {
	hosts      []*synthetic.Host
	namespaces []*corev1.Namespace
	pods       []*corev1.Pod
	classes    []*storagev1.StorageClass
	volumes    []*corev1.PersistentVolume
	claims     []*corev1.PersistentVolumeClaim
	csi
}

// create returns the pod as the API server's own code would store it: with defaults, and with matchLabelKeys and
// mismatchLabelKeys merged into its selectors. It returns nil for a pod that the API server would refuse.
func create(t *testing.T, manifest *corev1.Pod) *corev1.Pod {
	defaulted, internal, stored := manifest.DeepCopy(), &core.Pod{}, &corev1.Pod{}
	legacyscheme.Scheme.Default(defaulted)
	fixture.Must(t, legacyscheme.Scheme.Convert(defaulted, internal, nil))
	podregistry.Strategy.PrepareForCreate(t.Context(), internal)
	if len(podregistry.Strategy.Validate(t.Context(), internal)) > 0 {
		return nil
	}
	fixture.Must(t, legacyscheme.Scheme.Convert(internal, stored, nil))
	stored.TypeMeta = manifest.TypeMeta
	return stored
}

// newProfile is the default profile, with only the filters.
func newProfile(t *testing.T) *config.KubeSchedulerProfile {
	metrics.Register()
	defaults, err := latest.Default()
	fixture.Must(t, err)
	profile := &defaults.Profiles[0]
	needed := append(filters(), names.PrioritySort, names.DefaultBinder)
	enabled := &profile.Plugins.MultiPoint.Enabled
	*enabled = slices.DeleteFunc(*enabled, func(plugin config.Plugin) bool { return !slices.Contains(needed, plugin.Name) })
	return profile
}

// askScheduler returns, for each node that does not take the pod, the name of the first plugin that objects.
func (c *cluster) askScheduler(t *testing.T, profile *config.KubeSchedulerProfile, pod *corev1.Pod) map[string]string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var nodes []*corev1.Node
	for _, host := range c.hosts {
		nodes = append(nodes, host.Node)
	}
	// The scheduler's watch leaves out the pods that have ended.
	snapshot := cache.NewSnapshot(slices.DeleteFunc(slices.Clone(c.pods), hasEnded), nodes)
	// The informers are never started, and so need no client. Their stores are filled directly.
	factory := informers.NewSharedInformerFactory(nil, 0)
	scheduler, err := frameworkruntime.NewFramework(ctx, plugins.NewInTreeRegistry(), profile,
		frameworkruntime.WithInformerFactory(factory), frameworkruntime.WithSnapshotSharedLister(snapshot),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())))
	fixture.Must(t, err)
	fill(t, factory.Core().V1().Namespaces().Informer(), c.namespaces)
	fill(t, factory.Core().V1().PersistentVolumes().Informer(), c.volumes)
	fill(t, factory.Core().V1().PersistentVolumeClaims().Informer(), c.claims)
	fill(t, factory.Storage().V1().StorageClasses().Informer(), c.classes)
	fill(t, factory.Storage().V1().CSIDrivers().Informer(), c.drivers)
	fill(t, factory.Storage().V1().CSINodes().Informer(), c.csiNodes)
	fill(t, factory.Storage().V1().CSIStorageCapacities().Informer(), c.capacities)
	fill(t, factory.Storage().V1().VolumeAttachments().Informer(), c.attachments)

	state := framework.NewCycleState()
	narrowed, ofAll, _ := scheduler.RunPreFilterPlugins(ctx, state, pod)
	objections := map[string]string{}
	for _, node := range nodes {
		info, err := snapshot.Get(node.Name)
		fixture.Must(t, err)
		status := ofAll
		if status.IsSuccess() {
			status = scheduler.RunFilterPlugins(ctx, state, pod, info)
		}
		switch {
		case status.Code() == fwk.Error:
			t.Fatalf("%s failed: %v", status.Plugin(), status.AsError())
		case !status.IsSuccess():
			objections[node.Name] = status.Plugin()
		case !narrowed.AllNodes() && !narrowed.NodeNames.Has(node.Name):
			objections[node.Name] = "PreFilter"
		}
	}
	return objections
}

func fill[T any](t *testing.T, informer clientcache.SharedIndexInformer, objects []T) {
	for _, object := range objects {
		fixture.Must(t, informer.GetIndexer().Add(object))
	}
}

func hasEnded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func (c *cluster) stream(t *testing.T) (stream judge.Stream) {
	for _, host := range c.hosts {
		judge.Add(t, &stream, host.Node)
		judge.Add(t, &stream, codec.ToCNR(host.Topology))
	}
	judge.Add(t, &stream, c.namespaces...)
	judge.Add(t, &stream, c.classes...)
	judge.Add(t, &stream, c.drivers...)
	judge.Add(t, &stream, c.csiNodes...)
	judge.Add(t, &stream, c.capacities...)
	judge.Add(t, &stream, c.attachments...)
	judge.Add(t, &stream, c.volumes...)
	judge.Add(t, &stream, c.claims...)
	judge.Add(t, &stream, c.pods...)
	return stream
}
