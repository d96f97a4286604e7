package plugin

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const mi = synthetic.Mi

var exampleTime = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func exampleHost(number int) *synthetic.Host {
	return withAgent(synthetic.Lab(fmt.Sprint("node-", number)).
		Label("karpenter.sh/nodepool", "rt").
		Label(corev1.LabelTopologyZone, string(rune('a'+(number-1)/2%3))))
}

func withAgent(h *synthetic.Host) *synthetic.Host {
	agent := h.Run("numascout-"+h.Node.Name, synthetic.App("agent", ""))
	agent.Namespace, agent.Labels = "kube-system", map[string]string{"app.kubernetes.io/name": "numascout"}
	agent.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	h.Topology.Agent = kubelet.PodFromAPI(agent).Ref
	return h
}

func ownedByWeb(pod *corev1.Pod) {
	pod.Labels, pod.CreationTimestamp = map[string]string{"pod-template-hash": "7c9"}, metav1.NewTime(exampleTime)
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-7c9", UID: "web", Controller: new(true)},
	}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
}

// exampleHosts is the made-up cluster of examples/fleet.json.
func exampleHosts() (hosts []*synthetic.Host) {
	for number := 1; number <= 6; number++ {
		hosts = append(hosts, exampleHost(number))
	}
	crowded := hosts[0].Hold("cache", "12-15", 128*mi, "3").Hold("db", "8-11", 256*mi, "2").Hold("etl", "4", 100*mi, "1")
	etl := &crowded.Topology.Allocations.Pods[2]
	etl.Containers = append(etl.Containers, kubelet.ContainerAssignment{Name: "init", Init: true, CPUs: synthetic.IDs("4-7")})
	crowded.Pods[3].Spec.InitContainers = []corev1.Container{synthetic.App("init", "cpu=4 memory=100Mi")}
	crowded.Topology.Findings = []kubelet.Finding{{
		Kind: "Stranded", Severity: kubelet.SeverityNote, Pod: etl.Pod, Container: "init", Since: exampleTime,
		Expected: "an exited init container holds nothing", Seen: "CPUs 5-7 held until the pod ends",
		Remedy: "Give the init container no more than the app containers request.",
	}}
	for _, suffix := range []string{"a", "b", "c"} {
		refused := crowded.Refuse("web-7c9-"+suffix, admission.TopologyAffinityError, "cpu=3 memory=64Mi")
		refused.Status.Message = kubelet.RejectionPrefix + "Resources cannot be allocated with Topology locality"
		ownedByWeb(refused)
	}
	first := kubelet.PodFromAPI(crowded.Pods[4])
	crowded.Topology.Rejections = []kubelet.Rejection{
		{
			Pod:         first.Ref,
			Created:     exampleTime,
			Shape:       first.Shape(),
			Reason:      first.RejectionReason,
			Config:      crowded.Topology.Config,
			Allocations: *crowded.Topology.Allocations,
		},
	}
	hosts[1].Hold("index", "4", 1024*mi, "1").Hold("queue", "8-9", 200*mi, "2")
	hosts[2].Hold("api", "4-5", 200*mi, "1")
	hosts[5].AddMemory(3, kubelet.Memory, -512*mi)
	return hosts
}

func exampleQuota() *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "compute"},
		Spec:       corev1.ResourceQuotaSpec{Hard: synthetic.Amounts("requests.cpu=24 requests.memory=4Gi pods=50")},
	}
}

const exampleDriver = "disk.csi.example.test"

func exampleCSINode(name string) *storagev1.CSINode {
	driver := storagev1.CSINodeDriver{Name: exampleDriver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}}
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	}
}

func exampleStorageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{cluster.DefaultClassAnnotation: "true"}},
		Provisioner:       exampleDriver,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// laterHosts is the same cluster some days on.
func laterHosts() []*synthetic.Host {
	hosts := exampleHosts()
	hosts[2], hosts[3] = exampleHost(3), exampleHost(4).Hold("api", "2-3", 200*mi, "0")
	hosts[4].Policy(kubelet.PolicyRestricted, kubelet.ScopeContainer)
	return append(slices.Delete(hosts, 5, 6), exampleHost(7))
}

// equip adds the labels and resources that real nodes have, so that real manifests find nodes in the examples.
func equip(h *synthetic.Host) *synthetic.Host {
	h.Label(corev1.LabelOSStable, "linux").Label(corev1.LabelArchStable, "amd64").Label("node-role.kubernetes.io/worker", "")
	h.Offer(kubelet.Resource(corev1.ResourceEphemeralStorage), 100*synthetic.Gi)
	if name := h.Node.Name; name == "node-4" || name == "node-5" {
		h.Label("nvidia.com/gpu.present", "true").Devices("nvidia.com/gpu", "1", "1", "2", "3")
	}
	return h
}

// audited makes the host one whose agent has had time to check its pods' isolation.
func audited(h *synthetic.Host) *synthetic.Host {
	h.Topology.Coverage.Checked = slices.DeleteFunc(kubelet.IsolationKinds(), func(kind kubelet.FindingKind) bool {
		return kind == kubelet.NotIsolated
	})
	for _, pod := range h.Pods {
		pod.Status.StartTime = new(metav1.NewTime(exampleTime.Add(-time.Hour)))
	}
	return h
}

func TestExampleSnapshotsAreCurrent(t *testing.T) {
	for name, hosts := range map[string][]*synthetic.Host{"fleet.json": exampleHosts(), "fleet-later.json": laterHosts()} {
		builder, path := cluster.NewBuilder(), fixture.Path("examples", name)
		for _, h := range hosts {
			audited(equip(h)).AddTo(builder)
			builder.Add(exampleCSINode(h.Node.Name))
		}
		builder.Add(exampleQuota())
		builder.Add(exampleStorageClass())
		builder.Add(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: exampleDriver}})
		fresh := path
		if !*update {
			fresh = t.TempDir() + "/" + name
		}
		f := builder.Build()
		f.ReadAt = exampleTime
		_, err := snapshot.Save(t.Context(), fresh, f)
		fixture.Must(t, err)
		fixture.Expect(t, name, string(fixture.Read(t, fresh)), string(fixture.Read(t, path)))
	}
}
