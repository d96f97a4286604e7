package plugin

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	ours  = "numascout"
	stock = "default-scheduler"
)

func TestTheCasesOfDRA(t *testing.T) {
	inCase(t, "dra-claim-fits-anywhere", "fit -f @pod.yaml --from @cluster.json").expect(t, 1, "Not known to fit", "DeviceClasses")
	inCase(t, "resourceslice-file", "top --from @cluster.json --from @slices.yaml").expect(t, 0, "n1 single", "driver nic.example.test")
}

func TestEveryCommandCountsDevicesAlike(t *testing.T) {
	c := newGPUCluster(t, 2)
	c.runScheduler()
	c.run("old", 0, 0, 1, 2, 3)
	c.ask(gpuJob("train", ours, 6, 2, gpus(2)), "fit").expect(t, 0, "Admit 4: n1", "Admit 2: n0", "6 replicas in all")
	c.ask(gpuJob("train", stock, 7, 2, gpus(2)), "fit").expect(t, 1, "Does not fit", "room for 6 of 7", "scale it to 6")
	c.ask(gpuJob("train", ours, 6, 2, gpus(2)), "place").expect(t, 0, "there is room for 6")
	c.ask(gpuJob("train", ours, 7, 2, gpus(2)), "place").expect(t, 1, "Impossible")
	c.ask(gpuJob("train", ours, 1, 2, gpus(2)), "top", "-o", "json").expect(t, 0, `"replicas": 2`, `"replicas": 4`)
	c.ask(gpuJob("a", ours, 1, 2, gpus(8))+gpuJob("b", ours, 2, 2, gpus(2)), "fit").expect(t, 0, "all 3 pods")
	c.ask(gpuJob("a", ours, 1, 2, gpus(8))+gpuJob("b", ours, 3, 2, gpus(2)), "fit").expect(t, 1, "Does not fit")
	c.ask(gpuJob("train", ours, 2, 2, gpus(8)), "place", "--pool-label", "pool", "--add", "gpu=1").expect(t, 0, "gpu+1")
	c.numa("fit --cpu 2 --memory 1Gi --device example.test/gpu=4").expect(t, 0, "Admit 2: n1", "Admit 1: n0")
}

func TestOnlyOurSchedulerSteersDevices(t *testing.T) {
	c := newGPUCluster(t, 1)
	c.hosts[0].Hold("neighbour", "0-13", synthetic.Gi, "0")
	c.ask(gpuJob("train", ours, 1, 8, gpus(2)), "fit").expect(t, 0, "n0 app 1 1 1 yes")
	c.ask(gpuJob("train", ours, 2, 8, gpus(2)), "place").expect(t, 0, "1 1; devices 1 1")
	c.ask(gpuJob("train", ours, 1, 4, gpus(2)), "fit").expect(t, 0, "after 2 replicas, the next may get remote", "requireLocalDevices")
	c.ask(gpuJob("train", stock, 1, 8, gpus(2)), "fit").expect(t, 0, "n0 app 1 1 0 not known", "no regard to NUMA nodes")
	// The stock scheduler's first choice is local here, and still only by chance.
	c.ask(gpuJob("train", stock, 1, 2, gpus(2)), "fit").expect(t, 0, "n0 app 0 0 0 not known")
	c.runScheduler()
	c.run("old", 0, 0, 1, 2, 3)
	c.ask(gpuJob("train", stock, 1, 8, gpus(2)), "fit").expect(t, 0, "n0 app 1 1 1 yes")
	for _, scheduler := range []string{ours, stock} {
		c.ask(gpuJob("train", scheduler, 1, 2, gpus(2)), "fit").expect(t, 0, "n0 app 0 0 1 no", "Not aligned", "default/old-0 holds gpu-0")
	}
	c.hosts[0].Topology.Machine.PCI = nil
	c.ask(gpuJob("train", ours, 1, 8, gpus(2)), "fit").expect(t, 0, "the NUMA node of its device of gpu.example.test is not known")
}

func TestRemoteDevicesCountOnlyIfTheSchedulerTakesThem(t *testing.T) {
	// The pod is pinned to NUMA node 0, whose GPUs are taken.
	job := gpuJob("train", ours, 1, 2, gpus(2))
	withSchedulers := func(arguments ...string) *gpuCluster {
		c := newGPUCluster(t, 1)
		c.run("old", 0, 0, 1, 2, 3)
		for _, argument := range arguments {
			c.runScheduler(argument)
		}
		return c
	}
	const required = "--require-local-devices"
	for _, command := range []string{"fit", "place"} {
		withSchedulers(required).ask(job, command).expect(t, 1)
		for _, argument := range []string{"--profiling=false", required + "=false"} {
			r := withSchedulers(argument).ask(job, command)
			r.expect(t, 0)
			r.lacks(t, "requireLocalDevices")
		}
		for _, c := range []*gpuCluster{withSchedulers(), withSchedulers("--config=/etc/a.yaml"), withSchedulers(required, "-v=2")} {
			c.ask(job, command).expect(t, 1, "whether its scheduler has requireLocalDevices", "--accept remote-devices")
			c.ask(job, command, "--accept", "remote-devices").expect(t, 0)
		}
	}
	c := withSchedulers(required)
	c.ask(gpuJob("train", stock, 1, 2, gpus(2)), "fit").expect(t, 0)
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	c.numa("snapshot -o "+snapshot).expect(t, 0)
	numaWithInput(t, job, "fit", "-f", "-", "--from", snapshot).expect(t, 1, "Wait (NUMAFit)", "has requireLocalDevices", "Does not fit")

	// The setting does not matter while another node has local devices.
	c = newGPUCluster(t, 2)
	c.run("old", 0, 0, 1, 2, 3)
	c.ask(job, "fit").expect(t, 0, "Fits")
}

func TestAPodWithTokensTakesNoRemoteDevice(t *testing.T) {
	c := newGPUCluster(t, 1)
	c.hosts[0].Devices(kubelet.GPUToken, "0")
	manifest := strings.Replace(gpuJob("train", ours, 1, 2, gpus(1)), "cpu: 2", "cpu: 2, numascout.dev/gpu: 1", 1)
	c.ask(manifest, "fit").expect(t, 0, "n0 app 0 0 0 yes")
	c.run("old", 0, 0, 1, 2, 3)
	c.ask(manifest, "fit").expect(t, 1, "Wait (NUMAFit)", "Does not fit")
}

func TestWhyNamesTheHoldersOfDevices(t *testing.T) {
	c := newGPUCluster(t, 1)
	c.run("old", 0, 0, 1, 2, 3)
	pod := placementtest.WithClaim(synthetic.Pod(synthetic.App("app", "cpu=2 memory=1Gi")))
	pod.Name, pod.Spec.SchedulerName = "train", ours
	pod.Spec.ResourceClaims[0] = corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("deleted")}
	own := placementtest.GPUClaim("train-gpu-x7k2p", 2)
	own.Annotations = map[string]string{resourcev1.PodResourceClaimAnnotation: "gpu"}
	own.OwnerReferences = controlledBy("Pod", pod.Name)
	c.others = append(c.others, pod, own)
	c.numa("why train").
		expect(t, 0, "pinned to NUMA 0, and would get remote devices", "0 0/4 default/old-0 holds", "1 4/4", "fits now on n0")
	c.run("other", 0, 4, 5, 6)
	c.numa("why train").expect(t, 0, "Wait (DynamicResources)", "1 1/4 default/other-0 holds gpu-4, gpu-5", "fits now on no node")
}

func TestADrainAllocatesClaimsAgain(t *testing.T) {
	c := newGPUCluster(t, 2)
	pod, claim := c.run("train", 0, 0, 1, 2, 3)
	c.run("other", 1, 0, 1, 2, 3)
	c.numa("can-drain n0").expect(t, 0, "n1, devices on NUMA 1")
	nameClaim(pod, claim)
	c.numa("can-drain n0").expect(t, 0, "n1, devices on NUMA 1")
	reserve(claim, c.hosts[0].Pods[0])
	c.numa("can-drain n0").expect(t, 1, "cannot be drained", "ResourceClaim train stays allocated")
	claim.Status.ReservedFor = claim.Status.ReservedFor[:1]
	c.run("third", 1, 4)
	c.numa("can-drain n0").expect(t, 1, "cannot be drained", "default/third-0 holds gpu-4")
}

func TestARolloutNeedsDevicesToSurge(t *testing.T) {
	c := newGPUCluster(t, 1)
	pod, _ := c.run("web", 0, 0, 1, 2, 3, 4, 5, 6, 7)
	pod.OwnerReferences, pod.Labels = controlledBy("ReplicaSet", "web-"+revision), map[string]string{"pod-template-hash": revision}
	const manifest = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, strategy: {%s}, template: {spec: {
		resourceClaims: [{name: gpu, resourceClaimTemplateName: gpus-8}], containers: [{name: app, image: app}]}}}}`
	c.ask(fmt.Sprintf(manifest, ""), "fit").expect(t, 1, "would stall", "a new pod has no room beside the old ones")
	c.ask(fmt.Sprintf(manifest, "rollingUpdate: {maxSurge: 0, maxUnavailable: 1}"), "fit").expect(t, 0, "replaces 1 pod")
}

func TestPodsThatShareAClaimShareANode(t *testing.T) {
	const claim = `---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared},
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.test}}]}}}
`
	const shared = "resourceClaimName: shared"
	c := newGPUCluster(t, 2)
	c.runScheduler()
	c.ask(claim+gpuJob("train", ours, 16, 2, shared), "fit").expect(t, 0, "16 replicas in all")
	c.ask(claim+gpuJob("train", ours, 17, 2, shared), "fit").expect(t, 1, "Does not fit", "takes one node")
	c.ask(claim+gpuJob("train", ours, 4, 2, shared), "place", "--spread", "node=2:2").expect(t, 1, "No plan is known")
	c.hosts[0].Hold("neighbour", "0-15", synthetic.Gi, "0")
	c.ask(claim+gpuJob("train", ours, 16, 2, shared), "fit").expect(t, 1, "Not known to fit", "--accept resourceclaim/shared")
	// The cluster's claim keeps its allocation when the manifest is applied again.
	c.run("shared", 0, 0)
	c.ask(claim+gpuJob("train", ours, 1, 2, shared), "fit").expect(t, 0, "fits on 1 of 2 nodes", "allocated on another node")
}

func TestWhatIsNotCheckedOfDevicesIsNamed(t *testing.T) {
	c := newGPUCluster(t, 2)
	c.ask(gpuJob("train", ours, 1, 2, gpus(3)), "fit").expect(t, 1, "Not known to fit", "default/gpus-3, which was not found")

	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}}
	quota.Spec.Hard = synthetic.Amounts("gpu.example.test.deviceclass.resource.k8s.io/devices=1")
	c.others = append(c.others, quota)
	c.ask(gpuJob("train", ours, 1, 2, gpus(2)), "fit").expect(t, 1, "Not known to fit", "--accept resourcequotas")

	c = newGPUCluster(t, 2)
	c.slices = c.slices[:1]
	c.slices[0].Spec.NodeName, c.slices[0].Spec.AllNodes = nil, new(true)
	c.ask(gpuJob("train", ours, 1, 2, gpus(8)), "fit").expect(t, 0, "other nodes may count the same")
	c.ask(gpuJob("train", ours, 2, 2, gpus(8)), "fit").expect(t, 1, "Not known to fit", "--accept network-devices")

	c = newGPUCluster(t, 1)
	c.run("old", 0, 0)
	c.claims = nil
	c.ask(gpuJob("train", ours, 1, 2, gpus(1)), "fit").expect(t, 1, "Not known to fit", "ResourceClaims are not in the input")
	c.numa("top").expect(t, 0, "?/8")
	for _, old := range []string{"testdata/fleet-v1.json", "testdata/every-field-v2.json"} {
		fitText(t, gpuJob("train", ours, 1, 1, gpus(1)), "--from", old).expect(t, 1, "Not known to fit")
	}
}

func TestASearchForDevicesIsBounded(t *testing.T) {
	const claim = `---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: hard}, spec: {devices: {requests: [
  {name: many, exactly: {deviceClassName: gpu.example.test, count: 20}},
  {name: none, exactly: {deviceClassName: gpu.example.test, selectors: [{cel: {expression: "false"}}]}}]}}}
`
	c := newGPUCluster(t, 1)
	c.hosts[0].Topology.Machine.PCI = nil
	c.slices[0] = placementtest.AddGPUs(c.hosts[0], make([]int, 60)...)
	c.ask(claim+gpuJob("train", stock, 1, 2, "resourceClaimName: hard"), "fit").expect(t, 1, "Not known to fit", "too many ways")
}

func TestTopCountsDevicesByClassAndNUMANode(t *testing.T) {
	c := newGPUCluster(t, 3)
	c.run("old", 0, 0, 1, 4)
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "repair"}}
	rule.Spec.DeviceSelector = &resourcev1.DeviceTaintSelector{Pool: new("n0"), Device: new("gpu-2")}
	rule.Spec.Taint = resourcev1.DeviceTaint{Key: "repair", Effect: resourcev1.DeviceTaintEffectNoSchedule}
	c.others = append(c.others, rule)

	// On n1 each pair of devices are the halves of one GPU.
	for i := range c.slices[1].Spec.Devices {
		c.slices[1].Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: fmt.Sprint("gpu-", i/2)}}
	}
	c.run("half", 1, 5)

	// On n2 claims share a device for each NUMA node, as they do dra-driver-cpu's.
	c.slices[2].Spec.Devices = c.slices[2].Spec.Devices[3:5]
	for i := range c.slices[2].Spec.Devices {
		device := &c.slices[2].Spec.Devices[i]
		device.AllowMultipleAllocations = new(true)
		device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"dra.cpu/cpu": {Value: resource.MustParse("16")}}
	}
	for _, name := range []string{"a", "b"} {
		_, claim := c.run(name, 2, 3)
		result := &claim.Status.Allocation.Devices.Results[0]
		result.ShareID = new(types.UID(name))
		result.ConsumedCapacity = map[resourcev1.QualifiedName]resource.Quantity{"dra.cpu/cpu": resource.MustParse("5")}
	}

	want := []string{
		"n0 gpu.example.test 4/8 0: 1/4, 1: 3/4",
		"n1 gpu.example.test (whole devices) 3/4 0: 2/2, 1: 1/2",
		"n2 gpu.example.test (dra.cpu/cpu) 22/32 0: 6/16, 1: 16/16",
	}
	c.numa("top").expect(t, 0, want...)
	c.numa("top --numa").expect(t, 0, want...)
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	c.numa("snapshot -o "+snapshot).expect(t, 0)
	numa(t, "top --from "+snapshot).expect(t, 0, want...)
	c.numa("diff "+snapshot).expect(t, 0)
	c.claims = c.claims[1:]
	c.numa("diff "+snapshot).expect(t, 1, "resourceclaims")
}

func TestDevicesThatWereNotSteeredAreNotCalledAligned(t *testing.T) {
	c := newGPUCluster(t, 1)
	c.run("old", 0, 0, 1, 2, 3)
	const otherScheduler = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulerName: volcano,
		containers: [{name: app, image: app, resources: {limits: {cpu: 2, memory: 1Gi, example.test/gpu: 1}}}]}}`
	c.ask(otherScheduler, "fit").expect(t, 1, "n0 app 0 0 1 no")
	const initContainer = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulerName: numascout,
		resourceClaims: [{name: gpu, resourceClaimTemplateName: gpus-1}],
		initContainers: [{name: init, image: app, resources: {limits: {cpu: 2, memory: 1Gi}, claims: [{name: gpu}]}}],
		containers: [{name: app, image: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}}`
	c.ask(initContainer, "fit").expect(t, 0, "n0 init 0 0 1 not known", "n0 app 0 0 - yes")
}

func TestAnExportedClaimHoldsNothingWhereItIsApplied(t *testing.T) {
	const claim = `---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: exported},
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.test}}]}},
  status: {allocation: {devices: {results: [{request: gpu, driver: gpu.example.test, pool: n0, device: gpu-0}]}}}}
`
	c := newGPUCluster(t, 1)
	c.run("old", 0, 0, 1, 2, 3, 4, 5, 6, 7)
	c.ask(claim+gpuJob("train", ours, 1, 2, "resourceClaimName: exported"), "fit").expect(t, 1, "Wait (DynamicResources)")
}

func TestAnAddedNodeHasTheTaintsOfRulesForEveryPool(t *testing.T) {
	for status, pool := range []*string{new("n0"), nil} {
		c := newGPUCluster(t, 1)
		rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "repair"}}
		rule.Spec.DeviceSelector = &resourcev1.DeviceTaintSelector{Driver: new(placementtest.GPUDriver), Pool: pool}
		rule.Spec.Taint = resourcev1.DeviceTaint{Key: "repair", Effect: resourcev1.DeviceTaintEffectNoSchedule}
		c.others = append(c.others, rule)
		c.ask(gpuJob("train", ours, 1, 2, gpus(1)), "place", "--pool-label", "pool", "--add", "gpu=1").expect(t, status)
	}
}

func TestWhyTellsApartReplicasWhoseClaimsDiffer(t *testing.T) {
	c := newGPUCluster(t, 1)
	c.run("old", 0, 0, 1, 2, 3)
	for _, count := range []int64{4, 8} {
		pod := placementtest.WithClaim(synthetic.Pod(synthetic.App("app", "cpu=2 memory=1Gi")))
		pod.Name, pod.Spec.SchedulerName = fmt.Sprint("train-", count), ours
		pod.Spec.ResourceClaims[0] = corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("recreated")}
		own := placementtest.GPUClaim(pod.Name, count)
		own.Annotations = map[string]string{resourcev1.PodResourceClaimAnnotation: "gpu"}
		own.OwnerReferences = controlledBy("Pod", pod.Name)
		c.others = append(c.others, pod, own)
	}
	c.numa("why").expect(t, 0, "fits now on n0", "fits now on no node")
}

func TestDescribeDoubtsAnExtendedResourceThatTheAgentDoesNotReport(t *testing.T) {
	c := newGPUCluster(t, 1)
	pods := c.hosts[0].Hold("train", "0-1", synthetic.Gi, "0").Pods
	c.numa("describe pod/train -o json").expect(t, 0, `"aligned": true`)
	pods[len(pods)-1].Spec.Containers[0] = synthetic.App("app", "cpu=2 memory=1Gi example.test/gpu=1")
	c.numa("describe pod/train -o json").expect(t, 0, "does not report the pod's DRA devices")
}
