package numafit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"

	"github.com/numascout/numascout/internal/placement/cache"
)

// A freed claim wakes only the pods that a DRA filter has turned away. A pod that lacks CPUs never reaches those
// filters, except in the dry run of its preemption, of which the queue hears nothing. It would wait for five minutes.
//
// The scheduler's own account of devices hears of a freed claim apart from us, and gives no sign of that. So a device
// counts as news only once that account shows it as free.

// preemptorsLackingDevices wakes the pods that could have preempted but for DRA devices, once there may be more.
type preemptorsLackingDevices struct {
	mutex sync.Mutex
	pods  map[types.UID]lackingPod
	// freed has the devices that claims have given up, and that the scheduler's account has yet to show as free.
	freed sets.Set[structured.SharedDeviceID]
	// news counts the times that more devices have become available. newsAtLastAttempt is what it was as the last
	// preemption ended. Cycles run one after another, so every later one knows of that much.
	news, newsAtLastAttempt uint64
}

type lackingPod struct {
	pod *corev1.Pod
	// knownNews is how much of the news the pod's attempt is sure to have seen.
	knownNews uint64
}

func newPreemptorsLackingDevices() *preemptorsLackingDevices {
	return &preemptorsLackingDevices{pods: map[types.UID]lackingPod{}, freed: sets.New[structured.SharedDeviceID]()}
}

// isForDevices takes the answer for a node without all of a pod's possible victims.
func isForDevices(status *fwk.Status) bool {
	return status.IsRejected() && (status.Plugin() == dynamicresources.Name || isForRemoteDevices(status))
}

func (l *preemptorsLackingDevices) add(pod *corev1.Pod) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.pods[pod.UID] = lackingPod{pod, l.newsAtLastAttempt}
}

func (l *preemptorsLackingDevices) endAttempt() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.newsAtLastAttempt = l.news
}

func (l *preemptorsLackingDevices) forget(pod *corev1.Pod) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.pods, pod.UID)
}

func (l *preemptorsLackingDevices) noteNews() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.news++
}

// noteClaimChange takes two versions of a claim. The second is nil for a deletion.
func (l *preemptorsLackingDevices) noteClaimChange(before, after *resourcev1.ResourceClaim) {
	if !freesDevices(before, after) {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, result := range before.Status.Allocation.Devices.Results {
		l.freed.Insert(structured.MakeSharedDeviceID(structured.MakeDeviceID(result.Driver, result.Pool, result.Device), result.ShareID))
	}
}

// takeDue returns the pods that have not seen all of the news.
func (l *preemptorsLackingDevices) takeDue(account fwk.ResourceClaimTracker) map[string]*corev1.Pod {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.confirmFreed(account)
	due := map[string]*corev1.Pod{}
	for uid, lacking := range l.pods {
		if lacking.knownNews < l.news {
			due[string(uid)] = lacking.pod
			delete(l.pods, uid)
		}
	}
	return due
}

// confirmFreed keeps a device that another claim has taken meanwhile, until that one has freed it too.
func (l *preemptorsLackingDevices) confirmFreed(account fwk.ResourceClaimTracker) {
	before := len(l.freed)
	if before == 0 {
		return
	}
	inUse, err := account.GatherAllocatedState()
	if err != nil {
		// A claim has changed while they were added up. The next sweep asks again.
		return
	}
	maps.DeleteFunc(l.freed, func(device structured.SharedDeviceID, _ sets.Empty) bool {
		return !inUse.AllocatedDevices.Has(device.GetDeviceID()) && !inUse.AllocatedSharedDeviceIDs.Has(device)
	})
	if len(l.freed) < before {
		l.news++
	}
}

// watch needs a scheduler with DRA.
func (l *preemptorsLackingDevices) watch(
	ctx context.Context, factory informers.SharedInformerFactory, account fwk.ResourceClaimTracker, queue fwk.PodActivator,
) error {
	dra := factory.Resource().V1()
	_, claimsErr := dra.ResourceClaims().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) {
			l.noteClaimChange(before.(*resourcev1.ResourceClaim), after.(*resourcev1.ResourceClaim))
		},
		DeleteFunc: func(before any) {
			if _, isLate := before.(toolscache.DeletedFinalStateUnknown); isLate {
				// The claim may have held devices that its last known version does not show.
				l.noteNews()
			}
			l.noteClaimChange(deleted[*resourcev1.ResourceClaim](before), nil)
		},
	})
	isNews := toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { l.noteNews() }, UpdateFunc: func(_, _ any) { l.noteNews() }}
	_, slicesErr := dra.ResourceSlices().Informer().AddEventHandler(isNews)
	_, classesErr := dra.DeviceClasses().Informer().AddEventHandler(isNews)
	_, podsErr := factory.Core().V1().Pods().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		DeleteFunc: func(object any) { l.forget(deleted[*corev1.Pod](object)) },
	})
	if err := errors.Join(claimsErr, slicesErr, classesErr, podsErr); err != nil {
		return fmt.Errorf("watching pods and DRA's objects: %w", err)
	}
	go wait.Until(func() {
		if pods := l.takeDue(account); len(pods) > 0 {
			queue.Activate(klog.FromContext(ctx), pods)
		}
	}, cache.SweepInterval, ctx.Done())
	return nil
}

// freesDevices takes two versions of a claim. The second is nil for a deletion.
func freesDevices(before, after *resourcev1.ResourceClaim) bool {
	stillHolds := after != nil && after.Status.Allocation != nil && after.UID == before.UID
	return before.Status.Allocation != nil && !stillHolds
}
