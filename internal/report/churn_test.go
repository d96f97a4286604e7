package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
)

// At every reading, a pod has just left List and the API server has not heard of its end.
func TestConstantChurnDoesNotPostponeAFinding(t *testing.T) {
	s := newScenario(t)
	s.run("db-1", app(1, 4, 5))
	s.pod("db-1").Containers[0].ID = "id"
	s.pod("db-1").Containers[0].Running = true
	cgroup := hoststate.ContainerCgroup{CPUs: ids(4, 5), Mems: ids(1)}
	s.edit = func(seen *report.Observation) {
		db := hoststate.PodCgroup{Containers: map[string]hoststate.ContainerCgroup{"id": cgroup}}
		seen.Kernel = &report.Kernel{Cgroups: &hoststate.Cgroups{Pods: map[string]hoststate.PodCgroup{"db-1": db}}}
	}
	job := func(i int) string { return fmt.Sprintf("job%d-1", i) }
	s.run(job(0), app(2, 8, 9))
	s.read().exact()

	cgroup.CPUs = ids(4)
	for second := range 12 {
		s.delete(job(second - 1))
		s.kubelet.End(job(second))
		s.run(job(second+1), app(3-second%2, 12-4*(second%2), 13-4*(second%2)))
		s.after(time.Second)
		expect(t, "complete", false, s.report.Complete)
		expect(t, fmt.Sprint("found after ", second, " s"), second == 11, len(s.findings(kubelet.CPUDrift)) == 1)
	}
}
