package report_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// crowdedNode returns a node with that many running pods, and a reading before and after one more.
func crowdedNode(b *testing.B, pods int, edit func(*report.Observation)) (*scenario, [2]report.Observation) {
	s := newScenario(b)
	s.edit = edit
	for i := range pods {
		s.run(fmt.Sprintf("workload%05d-1", i), kubelet.ContainerAssignment{Name: "app", Memory: memory(1, i%4)})
	}
	without := s.observe()
	s.run("last-1", app(1, 4))
	s.read()
	return s, [2]report.Observation{without, s.observe()}
}

func editPods(edit func(*kubelet.Pod)) func(*report.Observation) {
	return func(seen *report.Observation) {
		seen.PodCgroups = nil
		for i := range seen.Pods {
			edit(&seen.Pods[i])
		}
	}
}

func makePending(pod *kubelet.Pod) { pod.Phase, pod.Admitted = kubelet.PodPending, false }

// BenchmarkBuild builds a report after a pod has been admitted or has ended. In every case, ten times the pods
// should take about ten times as long.
func BenchmarkBuild(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		run := func(name string, edit func(*report.Observation), before func(*report.State)) {
			b.Run(fmt.Sprintf("%s/%d pods", name, pods), func(b *testing.B) {
				s, observations := crowdedNode(b, pods, edit)
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if before != nil {
						before(&s.state)
					}
					s.state, _ = report.Build(s.state, observations[i%2], s.now)
				}
			})
		}
		restart := func(state *report.State) { *state = report.State{} }
		withoutWatch := func(seen *report.Observation) { seen.Pods, seen.PodsSynced, seen.PodCgroups = nil, false, nil }
		run("running", nil, nil)
		run("running, from scratch", nil, restart)
		run("all Pending", editPods(makePending), nil)
		run("no pod watch", withoutWatch, nil)
		run("no pod watch, from scratch", withoutWatch, restart)
		run("none listed", func(seen *report.Observation) {
			withoutWatch(seen)
			emptyList(seen)
		}, restart)
	}
}

// BenchmarkMassRejection is the Build in which a restarted kubelet has rejected every second pod.
func BenchmarkMassRejection(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			s, observations := crowdedNode(b, pods, editPods(makePending))
			seen := observations[1]
			seen.Pods = slices.Clone(seen.Pods)
			for i := 0; i < len(seen.Pods); i += 2 {
				seen.Pods[i].Phase, seen.Pods[i].RejectionReason = kubelet.PodFailed, "TopologyAffinityError"
			}
			for b.Loop() {
				report.Build(s.state, seen, s.now)
			}
		})
	}
}

// BenchmarkEncode makes the CustomNodeResource's JSON after one pod has changed.
func BenchmarkEncode(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		s, observations := crowdedNode(b, pods, nil)
		var desired [2]*report.DesiredCNR
		for i, seen := range observations {
			s.state, s.report = report.Build(s.state, seen, s.now)
			desired[i] = s.report.CNR
		}
		run := func(name string, encoder func() *codec.Encoder) {
			b.Run(fmt.Sprintf("%s/%d pods", name, pods), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					plainjson.Encode(desired[i%2].Encode(encoder()))
				}
			})
		}
		var kept codec.Encoder
		run("one Encoder", func() *codec.Encoder { return &kept })
		run("from scratch", func() *codec.Encoder { return &codec.Encoder{} })
	}
}
