package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// fakeSource reports a change whenever its flag is raised. It has tried from the first change on.
type fakeSource struct {
	changed  changeFlag
	hasTried bool
	// poll, if set, is how often the source asks for a pass.
	poll    time.Duration
	updates atomic.Int64
}

func (*fakeSource) run(context.Context)               {}
func (*fakeSource) describe(*readings, *debug.Status) {}
func (s *fakeSource) tried() bool                     { return s.hasTried }

func (s *fakeSource) update(_ context.Context, r *readings) bool {
	s.updates.Add(1)
	if s.poll > 0 {
		r.wakeAt(r.now.Add(s.poll))
	}
	changed := s.changed.take()
	s.hasTried = s.hasTried || changed
	return changed
}

// testLoop is a running loop with the sources a and b. Neither brings a kubelet.
type testLoop struct {
	a, b *fakeSource
	// builds has the view of each pass that built a report.
	builds []*view
	mutex  sync.Mutex
	// stop ends the loop, and returns its last view.
	stop func() *view
}

func startLoop(t *testing.T, poll time.Duration) *testLoop {
	wake := notify.NewSignal()
	l := &testLoop{
		a: &fakeSource{changed: changeFlag{wake: wake}, poll: poll},
		b: &fakeSource{changed: changeFlag{wake: wake}},
	}
	record := func(v *view) {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if v.rebuilt {
			l.builds = append(l.builds, v)
		}
	}
	running := newLoop([]namedSource{{"a", l.a}, {"b", l.b}}, wake, newReadings(Options{}), record)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan *view)
	go func() { result <- running.run(ctx) }()
	l.stop = sync.OnceValue(func() *view {
		cancel()
		return <-result
	})
	t.Cleanup(func() { l.stop() })
	return l
}

// causesAfter lets time pass, and returns the cause of every Build so far.
func (l *testLoop) causesAfter(passed time.Duration) []string {
	time.Sleep(passed)
	synctest.Wait()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var causes []string
	for _, build := range l.builds {
		causes = append(causes, build.cause)
	}
	return causes
}

func TestTheFirstReportWaitsForEverySource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, 0)
		l.a.changed.raise()
		fixture.Expect(t, "before b has tried", nil, l.causesAfter(time.Second))
		l.b.changed.raise()
		fixture.Expect(t, "after that", []string{"start, a, b"}, l.causesAfter(0))
	})
}

func TestASilentSourceDelaysOnlyTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, 0)
		fixture.Expect(t, "before the timeout", nil, l.causesAfter(startTimeout-time.Millisecond))
		fixture.Expect(t, "at the timeout", []string{"start"}, l.causesAfter(time.Millisecond))
		l.b.changed.raise()
		fixture.Expect(t, "once it answers", []string{"start", "b"}, l.causesAfter(burstRest))
	})
}

func TestPollsThatFindNothingBuildNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, time.Second)
		l.a.changed.raise()
		l.b.changed.raise()
		l.causesAfter(time.Second / 2)
		before := l.a.updates.Load()
		fixture.Expect(t, "builds", 1, len(l.causesAfter(10*time.Second)))
		fixture.Expect(t, "polls", 10, l.a.updates.Load()-before)
	})
}

func TestABurstAfterAWriteIsMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, 0)
		l.causesAfter(startTimeout)
		for range 5 {
			l.b.changed.raise()
			l.a.changed.raise()
			time.Sleep(time.Millisecond)
		}
		fixture.Expect(t, "causes", []string{"start", "a, b"}, l.causesAfter(time.Second))
	})
}

func TestAGracePeriodEndsWithoutAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, 0)
		fixture.Expect(t, "causes", []string{"start", "end of a grace period"}, l.causesAfter(time.Hour))
		fixture.Expect(t, "taints", []kubelet.TaintKey{kubelet.TaintStale}, l.builds[1].report.Node.Taints)
		fixture.Expect(t, "delay", 30*time.Second, l.builds[1].built.Sub(l.builds[0].built))
	})
}

func TestTheLastReportSaysThatTheAgentHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if last := startLoop(t, 0).stop(); last != nil {
			t.Errorf("a loop that built nothing ended with %+v", last.report)
		}
		l := startLoop(t, 0)
		l.causesAfter(startTimeout)
		condition, _ := l.stop().report.CNR.Object().Status.GetCondition(string(kubelet.AgentReady))
		fixture.Expect(t, "reason", "Stopped", condition.Reason)
	})
}

func TestEverySourceOfShowCanBeReadOnce(t *testing.T) {
	location := Location{NodeName: "node", HostRoot: fixture.Machine(t), Socket: "/nonexistent/kubelet.sock"}
	snapshot, err := ReadOnce(t.Context(), location, nil)
	fixture.Must(t, err)
	node := snapshot.Report(time.Now()).Node
	fixture.Expect(t, "name", "node", node.Name)
	fixture.Expect(
		t,
		"has CPUs",
		true,
		slices.ContainsFunc(node.Machine.NUMA, func(n kubelet.NUMANode) bool { return !n.CPUs.IsEmpty() }),
	)
	fixture.Expect(t, "reason", "KubeletUnreachable", node.Condition(kubelet.AllocationsCurrent).Reason)
}
