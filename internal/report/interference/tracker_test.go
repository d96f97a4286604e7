package interference

import (
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const sampleInterval = 10 * time.Second

// node has the pod db on CPUs 2-3, and counters that a test advances.
type node struct {
	tracker Tracker
	now     time.Time
	// cpu is the times of each of the two CPUs.
	cpu       hoststate.CPUTimes
	container hoststate.ContainerSample
	// neighbor is the cpuset of another pod's container.
	neighbor kubelet.IDSet
	single   bool
}

func newNode() *node {
	return &node{
		now:       time.Unix(1e9, 0),
		container: hoststate.ContainerSample{HasCPU: true, Allowed: kubelet.NewIDSet(2, 3)},
		neighbor:  kubelet.NewIDSet(0, 1),
	}
}

func (n *node) sample(interrupts ...hoststate.InterruptSample) hoststate.Interference {
	n.now = n.now.Add(sampleInterval)
	pod := kubelet.Pod{KubeletUID: "db", Containers: []kubelet.Container{{Name: "app", ID: "id", Running: true}}}
	held := kubelet.PodAssignment{Containers: []kubelet.ContainerAssignment{{Name: "app", CPUs: kubelet.NewIDSet(2, 3)}}}
	sample := &hoststate.UsageSample{
		Time:       n.now,
		CPUs:       map[int]hoststate.CPUTimes{2: n.cpu, 3: n.cpu},
		Interrupts: interrupts,
		Containers: kubelet.Entries[hoststate.ContainerSample]{
			"db":  {"id": n.container},
			"web": {"id": {Allowed: n.neighbor}},
		},
	}
	allocations := &kubelet.Allocations{Pods: []kubelet.PodAssignment{held}}
	return n.tracker.Add(sample, []kubelet.Pod{pod}, kubelet.Node{Allocations: allocations}, n.single)
}

// spend passes one interval, of which each CPU spends that many seconds in each way.
func (n *node) spend(tasks, handlers, idle, inTheContainer time.Duration) hoststate.ContainerInterference {
	n.cpu.Tasks += tasks * time.Second
	n.cpu.Handlers += handlers * time.Second
	n.cpu.Idle += idle * time.Second
	n.container.CPU += 2 * inTheContainer * time.Second
	return n.sample().Containers["db"]["id"]
}

func TestLoadIsWhatTheContainerDidNotUse(t *testing.T) {
	for name, c := range map[string]struct {
		tasks, handlers, idle, inTheContainer time.Duration
		want                                  int
	}{
		"a container that polls":                {10, 0, 0, 10, 0},
		"another task takes half":               {10, 0, 0, 5, 1000},
		"another task on idle CPUs":             {1, 0, 9, 0, 200},
		"the container's own traffic":           {6, 4, 0, 6, 0},
		"a virtual machine that loses ticks":    {4, 0, 0, 5, 1000},
		"CPUs that wake very often":             {3, 0, 5, 3, 0},
		"a task that the timer tick finds busy": {8, 0, 9, 1, 0},
	} {
		n := newNode()
		n.sample()
		got := n.spend(c.tasks, c.handlers, c.idle, c.inTheContainer)
		fixture.Expect(t, name, []int{c.want}, got.OthersMilliCPU)
	}
}

func TestLoadWaitsForTheKubeletToMoveOthersOff(t *testing.T) {
	n := newNode()
	n.neighbor = kubelet.NewIDSet(0, 1, 2, 3)
	n.sample()
	for range narrowingPeriods {
		fixture.Expect(t, "intervals while it may", 0, len(n.spend(10, 0, 0, 0).OthersMilliCPU))
	}
	fixture.Expect(t, "once it should have", []int{2000}, n.spend(10, 0, 0, 0).OthersMilliCPU)
}

func TestTheWindowHoldsAMinuteAndEarlierResultsStayAsTheyWere(t *testing.T) {
	n := newNode()
	n.sample()
	first := n.spend(10, 0, 0, 0)
	var last hoststate.ContainerInterference
	for range WindowIntervals {
		last = n.spend(0, 0, 10, 0)
	}
	fixture.Expect(t, "the first result", []int{2000}, first.OthersMilliCPU)
	fixture.Expect(t, "the last", make([]int, WindowIntervals), last.OthersMilliCPU)
}

func TestThrottlingCountsFromTheFirstSampleAndIsHeld(t *testing.T) {
	n := newNode()
	n.container.Quota = hoststate.QuotaPeriods{Total: 100, Throttled: 50}
	n.sample()
	fixture.Expect(t, "stops from before the agent", false, n.spend(0, 0, 10, 0).Throttled)

	n.container.Quota = hoststate.QuotaPeriods{Total: 200, Throttled: 51}
	for elapsed := time.Duration(0); elapsed < throttlingHold; elapsed += sampleInterval {
		fixture.Expect(t, "after "+elapsed.String(), true, n.spend(0, 0, 10, 0).Throttled)
	}
	fixture.Expect(t, "after the hold", false, n.spend(0, 0, 10, 0).Throttled)
}

func TestASingleSampleCountsThrottlingSinceTheContainerBegan(t *testing.T) {
	for throttled, want := range map[int64]bool{29: false, 30: true} {
		n := newNode()
		n.single = true
		n.container.Quota = hoststate.QuotaPeriods{Total: 3000, Throttled: throttled}
		fixture.Expect(t, "throttled", want, n.sample().Containers["db"]["id"].Throttled)
	}
}

func TestAnInterruptCountsWhileItIsAimedWhereItFired(t *testing.T) {
	reading := func(fired int64, aimed kubelet.IDSet, perCPU ...uint32) hoststate.InterruptSample {
		return hoststate.InterruptSample{Number: 40, Fired: fired, Aimed: aimed, PerCPU: perCPU}
	}
	wide, reserved := kubelet.NewIDSet(0, 1, 2, 3), kubelet.NewIDSet(0)
	n := newNode()
	for _, step := range []struct {
		name    string
		wait    time.Duration
		reading hoststate.InterruptSample
		want    string
	}{
		{"counts from before", 0, reading(900, wide, 0, 0, 900, 0), ""},
		{"aimed there, and firing elsewhere", 0, reading(59, wide, 50, 0, 909, 0), ""},
		{"firing there", 0, reading(10, wide, 50, 0, 919, 0), "2"},
		{"quiet for a minute", time.Minute, reading(0, wide), "2"},
		{"quiet after one burst", time.Minute, reading(0, wide), ""},
		{"a second burst", 10 * time.Minute, reading(10, wide, 50, 0, 919, 10), "3"},
		{"quiet for as long again", 15 * time.Minute, reading(0, wide), "3"},
		{"quiet for much longer", 15 * time.Minute, reading(0, wide), ""},
		{"a third burst", 0, reading(10, wide, 50, 0, 919, 20), "3"},
		{"aimed elsewhere", 0, reading(10, reserved), ""},
	} {
		n.now = n.now.Add(step.wait)
		var cpus kubelet.IDSet
		for _, interrupt := range n.sample(step.reading).Interrupts {
			cpus = cpus.Union(interrupt.CPUs)
		}
		fixture.Expect(t, step.name, step.want, cpus.String())
	}
}
