package agent

import (
	"context"
	"log/slog"
	"slices"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/reporter"
)

// quietStart is how long after the first report a condition must still not be True to be announced.
// A healthy start can take this long to have its first complete reading audited. The objects
// themselves always have the current conditions.
const quietStart = cgroupInterval + 2*time.Second

// publisher hands reports to the reporter, and announces their transitions in Events and the log.
type publisher struct {
	objects *reporter.Reporter
	log     *slog.Logger

	// cnr and nrt are the last desired states, without their cause and time.
	cnr reporter.Desired[cnr.CustomNodeResource]
	nrt reporter.Desired[nrtapi.NodeResourceTopology]

	// quietUntil is zero before the first announcement.
	quietUntil time.Time
	conditions []kubelet.Condition
	findings   []kubelet.Finding
}

func (p *publisher) publish(v *view) {
	// The small object is handed over last, because Go runs the goroutine that was woken last first.
	setIfChanged(p.objects.CNR, &p.cnr, desiredCNR(v), v)
	setIfChanged(p.objects.NRT, &p.nrt, desiredNRT(v), v)
	if !v.Notes.Agent.Undecided {
		p.announce(v)
	}
}

// publishStop marks the agent not ready, and leaves all else in place for the next agent.
func (p *publisher) publishStop(ctx context.Context, v *view) {
	final := desiredCNR(v)
	final.Final = true
	setIfChanged(p.objects.CNR, &p.cnr, final, v)
	if v.Stored.Pending || v.Notes.Agent.Undecided {
		return
	}
	if err := p.objects.Events.Last(ctx, v.report.Node.Condition(kubelet.AgentReady)); err != nil {
		p.log.Warn("recording that the agent has stopped", "error", err)
	}
}

func desiredCNR(v *view) reporter.Desired[cnr.CustomNodeResource] {
	return reporter.Desired[cnr.CustomNodeResource]{
		Object:      v.report.CNR,
		Off:         v.report.DeleteCNR,
		Provisional: !v.report.Initialized,
		NodeUID:     v.nodeUID(),
	}
}

func desiredNRT(v *view) reporter.Desired[nrtapi.NodeResourceTopology] {
	return reporter.Desired[nrtapi.NodeResourceTopology]{
		Object:  v.report.NRT,
		Off:     v.report.DeleteNRT,
		NodeUID: v.nodeUID(),
	}
}

func (r *readings) nodeUID() types.UID {
	if r.node == nil {
		return ""
	}
	return r.node.UID
}

func setIfChanged[T any](
	reconciler *reporter.Reconciler[T], last *reporter.Desired[T], next reporter.Desired[T], v *view,
) {
	if next == *last {
		return
	}
	*last = next
	next.Cause = v.cause
	next.Noticed = v.now
	reconciler.SetDesired(next)
}

func (p *publisher) announce(v *view) {
	if p.quietUntil.IsZero() {
		p.quietUntil = v.now.Add(quietStart)
		// What an earlier agent announced is not announced again.
		if stored := v.Stored.Node; stored != nil {
			p.conditions = stored.Conditions
			p.findings = stored.Findings
		}
	}
	conditions := v.report.Node.Conditions
	if v.now.Before(p.quietUntil) {
		conditions = withoutNewFaults(p.conditions, conditions)
	}
	p.logTransitions(conditions)
	p.objects.Events.Conditions(p.conditions, conditions)
	p.conditions = conditions
	if v.rebuilt {
		p.objects.Events.Findings(p.findings, v.report.Findings, v.Kubelet.Pods)
		p.findings = v.report.Findings
	}
}

// withoutNewFaults returns the current conditions, but keeps each one that is not True as it was announced.
func withoutNewFaults(announced, current []kubelet.Condition) []kubelet.Condition {
	var kept []kubelet.Condition
	for _, condition := range current {
		i := slices.IndexFunc(announced, func(old kubelet.Condition) bool { return old.Type == condition.Type })
		switch {
		case condition.Status == kubelet.True:
			kept = append(kept, condition)
		case i >= 0:
			kept = append(kept, announced[i])
		}
	}
	return kept
}

func (p *publisher) logTransitions(conditions []kubelet.Condition) {
	for _, c := range conditions {
		old := kubelet.Node{Conditions: p.conditions}.Condition(c.Type)
		switch {
		case c.Status != kubelet.True && old != c:
			p.log.Warn(string(c.Type)+" is "+string(c.Status), "reason", c.Reason, "detail", c.Message)
		case old.Reason != "" && old.Status != c.Status:
			p.log.Info(string(c.Type) + " is True")
		}
	}
}
