package audit

import (
	"slices"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// loadUntuned puts a minute of even load on db's CPUs, on a node that nobody has tuned.
func (w *world) loadUntuned(othersMilliCPU, ownMilliCPU int, services ...string) {
	w.untune()
	w.Options.Silenced = []kubelet.FindingKind{kubelet.HostServices}
	w.measure(hoststate.ContainerInterference{
		OthersMilliCPU: slices.Repeat([]int{othersMilliCPU}, 6),
		OwnMilliCPU:    ownMilliCPU,
		Services:       services,
	})
}

func hostLoadCases() []plantedCase {
	return []plantedCase{
		{"the routine load of an untuned node", func(w *world) { w.loadUntuned(300, 1700) }, "note HostLoad db"},
		{"heavy load beside a working container", func(w *world) { w.loadUntuned(900, 1100) }, "warning HostLoad db"},
		{"heavy load beside an idle container", func(w *world) { w.loadUntuned(900, 5) }, "note HostLoad db"},
		{"half a minute of heavy load", func(w *world) {
			w.loadUntuned(900, 1100)
			w.Usage.Interference.Containers["db"]["id"].OthersMilliCPU[2] = 0
		}, "note HostLoad db"},
		{"routine load where the operator expects isolation", func(w *world) {
			w.loadUntuned(300, 0)
			w.Options.ExpectIsolation = true
		}, "warning HostLoad db"},
		{"routine load on a pod that asked CRI-O for none", func(w *world) {
			w.loadUntuned(300, 0)
			w.Pods[0].Runtime.AsksIsolation = true
		}, "warning HostLoad db"},
		{"an accelerator's interrupts on a pod with only a pseudo-device", func(w *world) {
			w.interrupt(40, gpu, "2")
			w.db().Devices = map[kubelet.Resource][]string{"devices.kubevirt.io/kvm": {"kvm7"}}
		}, "note Interrupts"},
	}
}

func TestHostLoadGivesTheAmountAndTheServiceWithoutFollowingEachSample(t *testing.T) {
	l := newLive(t)
	for _, step := range []struct {
		second, milliCPU int
		services         []string
		want             string
	}{
		{0, 400, nil, "40% of a CPU there"},
		{10, 400, []string{"backup.service"}, "40% of a CPU there"},
		{60, 420, []string{"backup.service"}, "42% of a CPU there, likely in backup.service"},
		{200, 300, []string{"backup.service", "kubelet.service"}, "42% of a CPU there, likely in backup.service"},
		{4000, 490, []string{"backup.service"}, "42% of a CPU there, likely in backup.service"},
		{4010, 1500, []string{"backup.service"}, "1.5 CPUs there, likely in backup.service"},
		{4100, 1500, []string{"a.service", "b.scope"}, "1.5 CPUs there, likely in a.service or b.scope"},
	} {
		l.loadUntuned(step.milliCPU, 0, step.services...)
		l.expect(step.second, "note HostLoad db")
		fixture.Expect(t, "seen", "other tasks using about "+step.want, l.result.Findings[0].Seen)
	}
}

func TestHostLoadPutsOnlyAPlainNameIntoACommand(t *testing.T) {
	for name, want := range map[string]bool{"backup.service": true, "$(reboot).service": false, "--now.service": false, "docker": false} {
		w := healthy()
		w.loadUntuned(400, 0, name)
		_, result := Run(State{}, w.Input, start)
		fixture.Expect(t, name, want, strings.Contains(result.Findings[0].Remedy, "set-property "+name+" AllowedCPUs=0-1"))
	}
}
