package report_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/reporttest"
	"github.com/numascout/numascout/kubelet"
)

// Unlike those of TestInvariants, these histories are long and mostly calm, so that most pods are carried over.
func TestShortcutsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScenario(t)
		for id := range 3 {
			s.kubelet.Devices = append(s.kubelet.Devices, kubelet.Device{Resource: "x/gpu", ID: fmt.Sprint(id), NUMA: ids(id)})
		}
		var follower reporttest.Follower
		for step := range rapid.IntRange(10, 40).Draw(t, "steps") {
			s.calmStep(t, step)
			s.now = s.now.Add(rapid.SampledFrom([]time.Duration{time.Millisecond, 2 * time.Second}).Draw(t, "passed"))
			seen := s.observe()
			s.state, s.report = report.Build(s.state, seen, s.now)
			if err := follower.Check(seen, s.now, s.state, s.report); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func (s *scenario) calmStep(t *rapid.T, step int) {
	// An observation must not change afterwards.
	s.pods = slices.Clone(s.pods)
	s.kubelet.Pods = slices.Clone(s.kubelet.Pods)
	s.edit = nil
	action := rapid.IntRange(0, 9).Draw(t, "calm action")
	if len(s.kubelet.Pods) == 0 {
		action = 0
	}
	switch action {
	case 0, 1:
		s.run(fmt.Sprintf("pod%d-%d", step, step), app(step%4, subset(t, "cpus", []int{2, 3, 4, 5, 6, 7, 8, 9})...))
	case 2:
		// A resize, or a fault of the kubelet's, changes what a pod has.
		pod := &s.kubelet.Pods[rapid.IntRange(0, len(s.kubelet.Pods)-1).Draw(t, "changed")]
		pod.Containers = []kubelet.ContainerAssignment{randomHolding(t, "app"), randomHolding(t, "init")}
	case 3:
		// Only the checkpoints show an init container.
		pod := &s.kubelet.Pods[rapid.IntRange(0, len(s.kubelet.Pods)-1).Draw(t, "changed")]
		pod.Containers = []kubelet.ContainerAssignment{pod.Containers[0], randomHolding(t, "init")}
	case 4:
		// The checkpoints stop following the kubelet, or catch up.
		if s.files == nil {
			s.files = new(s.kubelet)
		} else {
			s.files = nil
		}
	case 5:
		if len(s.pods) > 0 {
			s.pods[rapid.IntRange(0, len(s.pods)-1).Draw(t, "ended")].Phase = kubelet.PodSucceeded
		}
	case 6:
		s.edit = rapid.SampledFrom([]func(*report.Observation){
			func(seen *report.Observation) { seen.Pods, seen.PodsSynced = nil, false },
			func(seen *report.Observation) { seen.PodCgroups = nil },
			func(seen *report.Observation) { seen.Checkpoints.Devices = &kubelet.DeviceCheckpoint{} },
			func(seen *report.Observation) {
				seen.PodResources.Memory = nil
				seen.Checkpoints.Memory = &kubelet.MemoryCheckpoint{Manager: kubelet.ManagerOff}
			},
		}).Draw(t, "calm fault")
	default:
		s.randomStep(t, step)
	}
}
