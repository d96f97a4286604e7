package numafit

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
)

// activations has the names of the pods.
type activations chan string

func (a activations) Activate(_ klog.Logger, pods map[string]*corev1.Pod) {
	for _, pod := range pods {
		a <- pod.Name
	}
}

// lateAccount is the scheduler's account of devices, which hears of a claim only when the test says so.
type lateAccount struct {
	fwk.ResourceClaimTracker
	isFreed atomic.Bool
}

func (a *lateAccount) GatherAllocatedState() (*structured.AllocatedState, error) {
	if a.isFreed.Load() {
		return &structured.AllocatedState{}, nil
	}
	return &structured.AllocatedState{AllocatedDevices: sets.New(structured.MakeDeviceID("driver", "pool", "gpu"))}, nil
}

func TestAPreemptorThatLackedDevicesIsWokenOnceTheSchedulerKnowsOfMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claim := placementtest.GPUClaim("claim", 1)
		claim.Status.Allocation = &resourcev1.AllocationResult{}
		claim.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{
			{Driver: "driver", Pool: "pool", Device: "gpu"},
		}
		client := fake.NewSimpleClientset(claim)
		factory, woken := informers.NewSharedInformerFactory(client, 0), make(activations, 2)
		lacking, account := newPreemptorsLackingDevices(), &lateAccount{}
		fixture.Must(t, lacking.watch(t.Context(), factory, account, woken))
		factory.Start(t.Context().Done())
		synctest.Wait()
		try := func() {
			lacking.add(placementtest.NewPod("preemptor", placementtest.OneCPU))
			lacking.endAttempt()
		}
		expect := func(when string, want int) {
			time.Sleep(time.Minute)
			fixture.Expect(t, "the pods woken "+when, want, len(woken))
			for range want {
				<-woken
			}
		}
		try()
		claim.Status.Allocation = nil
		_, err := client.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(t.Context(), claim, metav1.UpdateOptions{})
		fixture.Must(t, err)
		expect("while the scheduler takes the device for allocated", 0)
		account.isFreed.Store(true)
		expect("once it knows", 1)
		try()
		expect("after an attempt that may have begun before that", 1)
		try()
		expect("without news", 0)
		_, err = client.ResourceV1().DeviceClasses().Create(t.Context(), placementtest.GPUClass(), metav1.CreateOptions{})
		fixture.Must(t, err)
		expect("by a new class", 1)
	})
}

func TestOnlyAWantOfDevicesMakesAPreemptorWaitForThem(t *testing.T) {
	rejection := func(plugin string) *fwk.Status {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable).WithPlugin(plugin)
	}
	for status, want := range map[*fwk.Status]bool{
		rejection(names.DynamicResources):           true,
		rejection(Name).WithError(devicesAreRemote): true,
		rejection(Name):                   false,
		rejection(names.NodeResourcesFit): false,
	} {
		fixture.Expect(t, status.Plugin()+": "+status.Message(), want, isForDevices(status))
	}
}

type recordingHandle struct {
	fwk.Handle
	recorder *events.FakeRecorder
}

func (h recordingHandle) EventRecorder() events.EventRecorderLogger { return h.recorder }

// A binding whose reply is lost is stored all the same, and nothing after Reserve hears of that.
func TestRemoteDevicesAreReportedBeforeTheBinding(t *testing.T) {
	r, pod := newRig(Args{}, time.Now), podAsking("cpu=1 memory=1Mi")
	recorder := events.NewFakeRecorder(1)
	r.handle = recordingHandle{recorder: recorder}
	r.addHost(t, twoByFour("node"))
	r.setPod(pod)
	state := r.begin(t, pod)
	stateOf(state).devices = &deviceCycle{pod: pod}
	stateOf(state).devices.keep("node", &devicePlan{home: admission.Home{IsUnclear: true}})
	fixture.Expect(t, "Reserve's code", fwk.Success, r.Reserve(t.Context(), state, pod, "node").Code())
	fixture.Expect(t, "the Events", 1, len(recorder.Events))
}
