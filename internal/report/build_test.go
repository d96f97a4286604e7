package report_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
)

// BenchmarkBuild builds a report after a pod has been admitted or has ended. Its "encode" case is
// what measuring the object's size by encoding it would add to each such Build.
func BenchmarkBuild(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		s := newScenario(b)
		for i := range pods {
			s.run(fmt.Sprintf("workload%05d-1", i), kubelet.ContainerAssignment{Name: "app", Memory: memory(1, i%4)})
		}
		without := s.observe()
		s.run("last-1", app(1, 4))
		observations := []report.Observation{without, s.observe()}
		s.read()

		b.Run(fmt.Sprint(pods, " pods/change"), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				s.state, _ = report.Build(s.state, observations[i%2], s.now)
			}
		})
		b.Run(fmt.Sprint(pods, " pods/no change"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.state, _ = report.Build(s.state, without, s.now)
			}
		})
		b.Run(fmt.Sprint(pods, " pods/encode"), func(b *testing.B) {
			for b.Loop() {
				if _, err := json.Marshal(s.report.CNR); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
