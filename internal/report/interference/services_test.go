package interference

import (
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestOnlyServicesThatCouldHaveMadeTheLoadAreNamed(t *testing.T) {
	const second = time.Second
	used := map[string]hoststate.ServiceSample{
		"system.slice/backup.service":   {CPU: 9 * second},
		"system.slice/wide.service":     {CPU: 40 * second, Allowed: kubelet.NewIDSet(0, 1, 2)},
		"system.slice/kubelet.service":  {CPU: second},
		"system.slice/confined.service": {CPU: 10 * second, Allowed: kubelet.NewIDSet(0, 1)},
		"system.slice/v1-here.service":  {CPU: 90 * second, PerCPU: []time.Duration{85 * second, 0, 5 * second, 0}},
		"system.slice/v1-away.service":  {CPU: 10 * second, PerCPU: []time.Duration{10 * second, 0, 0, 0}},
	}
	before := &hoststate.UsageSample{Time: time.Unix(0, 0), Services: map[string]hoststate.ServiceSample{}}
	for name, sample := range used {
		before.Services[name] = hoststate.ServiceSample{PerCPU: make([]time.Duration, len(sample.PerCPU))}
	}
	used["system.slice/new.service"] = hoststate.ServiceSample{CPU: 10 * second}
	step := interval{before: before, after: &hoststate.UsageSample{Time: time.Unix(10, 0), Services: used}}

	history := track{cpus: kubelet.NewIDSet(2, 3), othersMilliCPU: []int{0, 1000}, services: []string{"earlier.service"}}
	fixture.Expect(t, "under load", []string{"backup.service", "v1-here.service", "wide.service"}, step.servicesBehind(history))
	history.othersMilliCPU = []int{1000, 20}
	fixture.Expect(t, "between two bursts", []string{"earlier.service"}, step.servicesBehind(history))
}
