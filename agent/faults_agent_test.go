package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/kube/kubetest"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/internal/report/reporttest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/reporter"
	"github.com/numascout/numascout/test/fixture"
)

// This file is what lies between the node and the agent in TestCompoundFaults. None of it uses a socket or
// inotify, because time stands still under synctest while a goroutine waits for one.

// simulatedAgent is the agent's surroundings, which outlast a restart of the agent.
type simulatedAgent struct {
	cnrs, nrts *kubetest.Server
	// fileEvents is the agent's inotify, and mirrorEvents the mirror's.
	fileEvents, mirrorEvents notify.Signal
	// copies is nil if the agent reads the kubelet's own files.
	copies map[string][]byte
	stamp  time.Time

	// mayWatchPods is false for an agent whose role cannot read pods.
	mayWatchPods bool
	pods         []kubelet.Pod
	podsSynced   bool
	podsChanged  *changeFlag

	// started is zero while no agent runs.
	started time.Time
	stop    func()
}

func (s *simulation) setUpAgent() {
	a := &s.agent
	a.cnrs = kubetest.NewServer(schema.GroupVersionKind{Group: cnr.Group, Version: cnr.Version, Kind: cnr.Kind})
	a.nrts = kubetest.NewServer(schema.GroupVersionKind{Group: nrt.Group, Version: nrt.Version, Kind: nrt.Kind})
	a.fileEvents = notify.NewSignal()
	a.mirrorEvents = notify.NewSignal()
	a.podsChanged = &changeFlag{wake: notify.NewSignal()}
	if s.percent(85) {
		a.copies = maps.Clone(s.node.files)
	}
	a.mayWatchPods = s.percent(80)
	s.note("the agent has a mirror: %t, and may watch pods: %t", a.copies != nil, a.mayWatchPods)
}

func (s *simulation) startAgent() {
	client, err := kube.NewClient(&rest.Config{Host: "http://api.test", Transport: simulatedAPIServer{s}})
	fixture.Must(s.t, err)
	wake := notify.NewSignal()
	options := Options{Location: Location{NodeName: "node"}, Log: slog.New(slog.DiscardHandler)}
	objects, err := reporter.New(client, reporter.Options{
		NodeName: options.NodeName, Log: options.Log, Changed: wake.Send, Wrote: func(reporter.Write) {},
	})
	fixture.Must(s.t, err)
	sources := s.sources(environment{Options: options, objects: objects, wake: wake, noteError: func(string) {}})
	output := &publisher{objects: objects, log: options.Log}
	var follower reporttest.Follower
	mainLoop := newLoop(sources, wake, newReadings(options), func(current *view) {
		s.locked(func() {
			s.checkReport(current)
			s.checkAgainstScratch(&follower, current)
		})
		output.publish(current)
	})

	ctx, cancel := context.WithCancel(s.t.Context())
	var tasks sync.WaitGroup
	tasks.Go(func() { objects.CNR.Run(ctx) })
	tasks.Go(func() { objects.NRT.Run(ctx) })
	tasks.Go(func() { objects.Events.Run(ctx) })
	tasks.Go(func() { mainLoop.run(ctx) })
	for _, each := range sources {
		tasks.Go(func() { each.run(ctx) })
	}
	s.agent.started = time.Now()
	s.agent.stop = func() {
		cancel()
		tasks.Wait()
	}
}

func (s *simulation) stopAgent() {
	s.agent.started = time.Time{}
	s.mutex.Unlock()
	defer s.mutex.Lock()
	s.agent.stop()
}

// locked runs a part of the simulation on one of the agent's goroutines.
func (s *simulation) locked(act func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	act()
}

func (s *simulation) sources(env environment) []namedSource {
	client := &simulatedClient{simulation: s, process: -1}
	kubeletSource := &kubeletSource{
		env:         env,
		client:      client,
		checkpoints: podresources.NewCheckpointReader(podresources.Paths{Root: "k", DevicePlugins: "k"}, s.openCheckpoint),
		mirrorStamp: func() (stamp time.Time) {
			s.locked(func() { stamp = s.agent.stamp })
			return stamp
		},
		socketTime: func() (made time.Time) {
			s.locked(func() { made = s.node.started })
			return made
		},
		files:      client,
		fileEvents: s.agent.fileEvents,
		fileEvent:  changeFlag{wake: env.wake},
	}
	kernel := &kernelSource{env: env}
	kernel.cgroups = newPoller(env.wake, s.readCgroups)
	kernel.samples = newPoller(env.wake, func(context.Context) (*hoststate.UsageSample, time.Duration, error) {
		return nil, 0, nil
	})
	kernel.cgroups.request()
	s.agent.podsChanged = &changeFlag{wake: env.wake}
	s.agent.podsChanged.raise()
	s.agent.pods, s.agent.podsSynced = nil, false
	s.deliverPods()
	return []namedSource{
		{"stored objects", &storedSource{objects: env.objects}},
		{"kubelet", kubeletSource},
		{"pods", simulatedSources{s, s.agent.podsChanged}},
		{"cgroups", kernel},
	}
}

// simulatedClient is the agent's connection to the kubelet.
type simulatedClient struct {
	*simulation
	process     int
	connections int64
	last        *kubelet.PodResources
}

func (c *simulatedClient) Read(context.Context) (*kubelet.PodResources, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sleep(c.upTo(2 * time.Millisecond))
	if c.node.down || inForce(c.faults.kubeletRefusesCalls) {
		return nil, errors.New("the kubelet does not answer")
	}
	if c.process != c.node.process {
		c.process = c.node.process
		c.connections++
	}
	c.judge.lastList = time.Now()
	state := c.node.state()
	allocatable := state.Offer()
	if c.node.pluginAway {
		allocatable.Devices = nil
	}
	if c.node.managersStarting {
		allocatable.Reset()
	}
	if resources := podresources.FromAPI(state.List(), allocatable); !reflect.DeepEqual(resources, c.last) {
		c.last = resources
	}
	// On a busy node, the kubelet can get far before the agent has read the checkpoints.
	if delay := c.upTo(1500 * time.Millisecond); delay < 150*time.Millisecond {
		c.sleep(delay)
	}
	return c.last, nil
}

func (c *simulatedClient) ReadPods(ctx context.Context) (*kubelet.PodResources, error) {
	return c.Read(ctx)
}

func (c *simulatedClient) Connections() int64  { return c.connections }
func (*simulatedClient) Watch(...string) error { return nil }
func (*simulatedClient) Close()                {}

func (*simulatedClient) Replies() (*api.ListPodResourcesResponse, *api.AllocatableResourcesResponse) {
	return nil, nil
}

func (s *simulation) openCheckpoint(path string) (fs.File, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sleep(s.upTo(time.Millisecond))
	files := s.agent.copies
	if files == nil {
		files = s.node.files
	}
	return fstest.MapFS{path: {Data: files[filepath.Base(path)]}}.Open(path)
}

func (s *simulation) signalFileChange() {
	if s.agent.copies == nil {
		s.agent.fileEvents.Send()
	}
	s.agent.mirrorEvents.Send()
}

// runMirror does what statecopy.Run does. It can stall between any two files.
func (s *simulation) runMirror() {
	a := &s.agent
	poll := time.NewTicker(time.Second)
	defer poll.Stop()
	for !s.over && a.copies != nil {
		started := time.Now()
		for _, name := range slices.Sorted(maps.Keys(a.copies)) {
			content := s.node.files[name]
			s.sleep(max(time.Until(s.faults.mirrorStalled), 0) + s.upTo(3*time.Millisecond))
			if !bytes.Equal(content, a.copies[name]) {
				a.copies[name] = content
				a.fileEvents.Send()
			}
		}
		a.stamp = started
		s.mutex.Unlock()
		select {
		case <-a.mirrorEvents:
		case <-poll.C:
		}
		s.mutex.Lock()
	}
}

func (s *simulation) runPodWatch() {
	for !s.over {
		s.sleep(s.upTo(60 * time.Millisecond))
		if !inForce(s.faults.watchSilent) {
			s.deliverPods()
		}
	}
}

func (s *simulation) deliverPods() {
	a := &s.agent
	pods := a.pods
	synced := a.mayWatchPods && !inForce(s.faults.watchBroken)
	if synced {
		pods = []kubelet.Pod{}
		for _, pod := range s.node.pods {
			if !pod.deleted {
				pods = append(pods, pod.object)
			}
		}
	}
	sameStatus := func(a, b kubelet.Pod) bool { return a.Ref == b.Ref && a.Phase == b.Phase && a.Admitted == b.Admitted }
	if synced != a.podsSynced || !slices.EqualFunc(pods, a.pods, sameStatus) {
		a.pods, a.podsSynced = pods, synced
		a.podsChanged.raise()
	}
}

// simulatedSources stands in for the pod watch, and for the sources whose readings never change.
type simulatedSources struct {
	*simulation
	changed *changeFlag
}

func (simulatedSources) run(context.Context)               {}
func (simulatedSources) tried() bool                       { return true }
func (simulatedSources) describe(*readings, *debug.Status) {}

func (s simulatedSources) update(_ context.Context, r *readings) bool {
	if !s.changed.take() {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r.node = &podresources.Node{Name: "node", UID: "node-uid"}
	r.Machine = s.node.machine
	r.Kubelet.Config.Source = kubelet.FromConfigz
	r.Kubelet.Config.Config = kubelet.Config{Policy: kubelet.PolicySingleNUMANode, Scope: kubelet.ScopeContainer}
	r.setPods(s.agent.pods, s.agent.podsSynced)
	return true
}

func (s *simulation) readCgroups(context.Context) (cgroupReading, time.Duration, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sleep(s.upTo(5 * time.Millisecond))
	cgroups := &hoststate.Cgroups{CPUs: s.node.machine.CPUs(), Pods: map[string]hoststate.PodCgroup{}}
	for _, pod := range s.node.pods {
		if !pod.hasCgroup {
			continue
		}
		containers := map[string]hoststate.ContainerCgroup{}
		for _, held := range pod.held {
			cgroup := hoststate.ContainerCgroup{CPUs: held.CPUs, Mems: held.MemoryNUMA()}
			if held.CPUs.IsEmpty() {
				cgroup.CPUs = s.node.sharedPool
			}
			containers[pod.object.Ref.Name+held.Name] = cgroup
		}
		cgroups.Pods[pod.object.KubeletUID] = hoststate.PodCgroup{Containers: containers}
	}
	return cgroupReading{cgroups: cgroups}, cgroupInterval, nil
}

// simulatedAPIServer has the judge look at every write.
type simulatedAPIServer struct{ *simulation }

func (s simulatedAPIServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sleep(s.upTo(20 * time.Millisecond))
	if inForce(s.faults.apiServerDown) {
		return nil, errors.New("connection refused")
	}
	if strings.HasSuffix(request.URL.Path, "/events") {
		var event corev1.Event
		fixture.Must(s.t, json.NewDecoder(request.Body).Decode(&event))
		s.checkEvent(event)
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	}
	server := s.agent.cnrs
	if strings.Contains(request.URL.Path, nrt.Plural) {
		server = s.agent.nrts
	}
	defer s.checkStoredObjects()
	return server.RoundTrip(request)
}

func (s *simulation) breakObjectWatches() {
	s.agent.cnrs.CloseWatches()
	s.agent.nrts.CloseWatches()
}
