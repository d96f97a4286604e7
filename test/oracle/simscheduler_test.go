//go:build linux && !next

package oracle

import (
	"context"
	"maps"
	"slices"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/numascout/numascout/scheduler/numafit"
	"github.com/numascout/numascout/test/fixture"
)

const (
	schedulerName = "numascout"
	// maxBackoff is the longest that kube-scheduler waits before it tries a gang, or a failed binding, again.
	maxBackoff = 11 * time.Second
	// cycleTime also gives each attempt a time of its own, which keeps the queue's order from being left to chance.
	cycleTime = time.Millisecond
)

// simulatedProfile is the one in docs/reference/scheduler.md#in-your-own-build.
const simulatedProfile = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: numascout
  plugins:
    multiPoint:
      enabled: [{name: NUMAFit, weight: 20}, {name: NUMAPreemption}]
      disabled: [{name: DefaultPreemption}]
    reserve: {enabled: [{name: NUMAFit}]}
  pluginConfig:
  - name: NodeResourcesFit
    args: {scoringStrategy: {type: MostAllocated}}
`

// requireLocalDevices goes at the end of a profile's pluginConfig.
const requireLocalDevices = `  - name: NUMAFit
    args: {requireLocalDevices: true}
`

// simScheduler is one run of the real kube-scheduler with the real plugins. The simulation says when each of its
// cycles runs, so that no cycle races with an event.
type simScheduler struct {
	*scheduler.Scheduler
	ctx     context.Context
	stop    func()
	started time.Time
	// popping is set while a cycle has begun and waits to proceed. next is what it has taken from the queue.
	popping bool
	next    chan framework.QueuedEntityInfo
	proceed chan struct{}
}

// newScheduler returns kube-scheduler with numascout's plugins and the others, once it has read the cluster.
func newScheduler(
	ctx context.Context, client kubernetes.Interface, configuration string, others frameworkruntime.Registry,
	log *eventLog, options ...scheduler.Option,
) (*scheduler.Scheduler, informers.SharedInformerFactory, error) {
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode([]byte(configuration), nil, nil)
	if err != nil {
		return nil, nil, err
	}
	plugins := frameworkruntime.Registry{numafit.Name: numafit.New, numafit.PreemptionName: numafit.NewPreemption}
	maps.Copy(plugins, others)
	options = append(options,
		scheduler.WithProfiles(decoded.(*schedulerconfig.KubeSchedulerConfiguration).Profiles...),
		scheduler.WithParallelism(1),
		scheduler.WithFrameworkOutOfTreeRegistry(plugins))
	factory := scheduler.NewInformerFactory(client, 0, nil)
	recorders := func(string) events.EventRecorderLogger { return log }
	stock, err := scheduler.New(ctx, client, factory, nil, recorders, options...)
	if err != nil {
		return nil, nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return stock, factory, stock.WaitForHandlersSync(ctx)
}

func (s *simulation) startScheduler() {
	ctx, cancel := context.WithCancel(s.t.Context())
	profile := simulatedProfile
	if s.plan.requiresLocalDevices {
		profile += requireLocalDevices
	}
	stock, factory, err := newScheduler(ctx, s.client, profile, nil, &s.events,
		scheduler.WithKubeConfig(&rest.Config{Host: "http://simulation.invalid", Transport: objectTransport{s}}))
	fixture.Must(s.t, err)
	stock.SchedulingQueue.Run(klog.Background())

	running := &simScheduler{
		Scheduler: stock,
		ctx:       ctx,
		started:   time.Now(),
		next:      make(chan framework.QueuedEntityInfo, 1),
		proceed:   make(chan struct{}),
	}
	stock.NextEntity = running.popAndWait
	running.stop = func() {
		cancel()
		stock.SchedulingQueue.Close()
		factory.Shutdown()
		synctest.Wait()
	}
	s.scheduler = running
	synctest.Wait()
}

func (s *simScheduler) popAndWait(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	entity, err := s.SchedulingQueue.Pop(logger)
	if entity == nil {
		return nil, err
	}
	s.next <- entity
	select {
	case <-s.proceed:
		return entity, nil
	case <-s.ctx.Done():
		return nil, nil
	}
}

// runCycle reports whether the scheduler had anything to do.
func (s *simulation) runCycle() bool {
	running := s.scheduler
	queue := running.SchedulingQueue
	if !running.popping && len(queue.PodsInActiveQ())+len(queue.PodsInBackoffQ()) > 0 {
		running.popping = true
		go running.ScheduleOne(running.ctx)
		synctest.Wait()
	}
	if len(running.next) == 0 {
		return false
	}
	var tried []*simPod
	(<-running.next).ForEachPodInfo(func(info *framework.QueuedPodInfo) bool {
		if pod := s.podNamed(info.Pod.Name); pod != nil {
			tried = append(tried, pod)
		}
		return true
	})
	for _, pod := range tried {
		// An Event about an earlier choice of a node is no excuse for the next.
		if pod.node == nil && pod.assumedOn == nil {
			s.events.forget(pod.stored.Name)
		}
	}
	running.popping = false
	running.proceed <- struct{}{}
	synctest.Wait()
	s.afterCycle(tried)
	time.Sleep(cycleTime)
	return true
}

func (s *simulation) afterCycle(tried []*simPod) {
	s.count(countCycles)
	for _, pod := range tried {
		s.noteAssumed(pod)
	}
	if len(tried) > 0 {
		s.checkGangIsWhole(tried[0])
		s.checkGentle(tried, s.victims)
		s.noteAttempt(tried[0])
	}
	for _, victim := range s.victims {
		s.note("%s is evicted", victim)
		s.count(countEvictions)
		s.beginDeletion(victim)
	}
	s.bindings, s.victims = nil, nil
}

// noteAttempt puts the scheduler's reason into the history whenever that changes.
func (s *simulation) noteAttempt(pod *simPod) {
	conditions := pod.stored.Status.Conditions
	if pod.node != nil || len(conditions) == 0 || conditions[0].Message == pod.reason {
		return
	}
	pod.reason = conditions[0].Message
	s.note("%s waits: %s", pod, pod.reason)
}

// nominees returns the pods for which the scheduler keeps room on the node.
func (n *simNode) nominees() (pods []*simPod) {
	for _, nominee := range n.scheduler.SchedulingQueue.NominatedPodsForNode(n.name) {
		if pod := n.podNamed(nominee.GetPod().Name); pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// hasDeletedNominee reports whether room is kept for a pod whose deletion the watch has yet to deliver.
func (n *simNode) hasDeletedNominee() bool {
	return slices.ContainsFunc(n.scheduler.SchedulingQueue.NominatedPodsForNode(n.name), func(nominee fwk.PodInfo) bool {
		return slices.ContainsFunc(n.podWatch.backlog, func(event watch.Event) bool {
			return event.Type == watch.Deleted && event.Object.(*corev1.Pod).UID == nominee.GetPod().UID
		})
	})
}

// mustGiveWay reports whether some other pod, of no lower priority, is nominated for the node.
func (n *simNode) mustGiveWay(pods []*simPod) bool {
	return slices.ContainsFunc(n.nominees(), func(nominee *simPod) bool {
		return !slices.Contains(pods, nominee) && nominee.priority >= pods[0].priority
	})
}
