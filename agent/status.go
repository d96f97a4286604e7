package agent

import (
	"cmp"
	"errors"
	"io"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/reporter"
)

// inspector is the debug.Agent. It reads only the loop's latest view, and so never delays the loop.
type inspector struct {
	options Options
	loop    *loop
	objects *reporter.Reporter
}

// Status says what the agent knows, and whether each part of it is working.
func (i *inspector) Status() debug.Status {
	status := debug.Status{Version: i.options.Version, Node: kubelet.Node{Name: i.options.NodeName}, Ready: true}
	for _, object := range []reporter.Status{i.objects.CNR.Status(), i.objects.NRT.Status()} {
		status.Ready = status.Ready && object.Ready()
		status.Objects = append(status.Objects, debug.Part{
			Name:      object.Kind,
			Working:   object.Problem == "",
			Detail:    cmp.Or(object.Problem, string(object.State)),
			Succeeded: object.Written,
		})
	}
	latest := i.loop.latest.Load()
	if latest == nil {
		return status
	}
	status.Node = latest.report.Node
	status.Node.Findings = latest.report.Findings
	status.Node.FindingsOmitted = 0
	status.Usage = latest.report.Usage
	status.Refusals = latest.report.Refusals
	status.LastLoop = latest.now
	status.LastComplete = latest.lastComplete
	for _, each := range i.loop.sources {
		each.describe(&latest.readings, &status)
	}
	return status
}

// Capture writes a capture of what the agent last read, with its State.
func (i *inspector) Capture(w io.Writer) error {
	latest := i.loop.latest.Load()
	if latest == nil {
		return errors.New("the agent has not read the node yet: try again in a moment")
	}
	snapshot := latest.Snapshot
	snapshot.SetState(latest.state, latest.built)
	return snapshot.Write(w)
}
