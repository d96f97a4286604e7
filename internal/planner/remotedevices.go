package planner

import (
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// noteRemoteDevices is for a cluster in which it is not known whether our scheduler has requireLocalDevices. If the
// problem's pods are placed, it has ask put the same question again with that setting.
func (c *Cluster) noteRemoteDevices(v *Verdict, p *problem, ask func(*Cluster) Outcome) {
	isSteered := func(part *part) bool { return part.candidate.Waits && part.candidate.wanted != nil }
	if v.Outcome != Placed || c.remoteDevices != cluster.RemoteDevicesUnknown || !slices.ContainsFunc(p.parts, isSteered) {
		return
	}
	strict := *c
	strict.remoteDevices = cluster.RemoteDevicesAvoided
	if ask(&strict) != Placed {
		const remark = "a pod may get remote DRA devices, and it is not known whether its scheduler has requireLocalDevices, " +
			"under which the pod would wait"
		v.Note(kinds.Unchecked{Name: "remote-devices", Remark: remark})
	}
}
