package agent

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporter"
)

const (
	// quietStart is how long after the first report a condition must still not be True to be logged.
	// A healthy start can take this long to have its first complete reading audited.
	quietStart = cgroupInterval + 2*time.Second
	// passingFault is how long a condition that follows the kubelet must not be True for that to be an Event.
	// A restart of the kubelet is over sooner. The objects themselves always have the current conditions.
	passingFault = 30 * time.Second
)

// publisher hands reports to the reporter, and announces their transitions in Events and the log.
type publisher struct {
	objects *reporter.Reporter
	log     *slog.Logger

	// cnr and nrt are what each reconciler was last given.
	cnr handover[report.DesiredCNR]
	nrt handover[nrtapi.NodeResourceTopology]
	// encoder is used only on the goroutine of the CustomNodeResource's reconciler.
	encoder codec.Encoder

	// quietUntil is zero before the first announcement.
	quietUntil time.Time
	// logged and recorded are the conditions as the log and the Events last gave them.
	logged, recorded []kubelet.Condition
	// faultSince has the time since which each condition has not been True.
	faultSince map[kubelet.ConditionType]time.Time
	findings   []kubelet.Finding
}

func (p *publisher) publish(v *view) {
	p.handOver(v)
	if !v.Notes.Agent.Undecided {
		p.announce(v)
	}
}

// publishStop makes both objects say that they are no longer current, and leaves all else for the next agent.
func (p *publisher) publishStop(ctx context.Context, v *view) {
	p.handOver(v)
	if v.Stored.Pending || v.Notes.Agent.Undecided {
		return
	}
	if err := p.objects.Events.Last(ctx, v.report.Node.Condition(kubelet.AgentReady)); err != nil {
		p.log.Warn("the Event that says that the agent has stopped was not recorded", "error", err)
	}
}

// handover is the part of a desired state whose change makes it worth handing over again.
type handover[S any] struct {
	source                  *S
	off, provisional, final bool
	nodeUID                 types.UID
}

// handOver gives each reconciler its desired state, if that has changed.
func (p *publisher) handOver(v *view) {
	final := v.Notes.Agent.Stopping
	var nodeUID types.UID
	if v.node != nil {
		nodeUID = v.node.UID
	}
	if next := (handover[report.DesiredCNR]{v.report.CNR, v.report.DeleteCNR, !v.report.Initialized, final, nodeUID}); next != p.cnr {
		p.cnr = next
		p.objects.CNR.SetDesired(desired(next, v, func() *cnr.CustomNodeResource { return next.source.Encode(&p.encoder) }))
	}
	// Go runs the goroutine that was woken last before any other, so the small object is sent before the large one is made.
	if next := (handover[nrtapi.NodeResourceTopology]{v.report.NRT, v.report.DeleteNRT, false, final, nodeUID}); next != p.nrt {
		p.nrt = next
		p.objects.NRT.SetDesired(desired(next, v, func() *nrtapi.NodeResourceTopology { return next.source }))
	}
}

func desired[S, T any](h handover[S], v *view, object func() *T) reporter.Desired[T] {
	state := reporter.Desired[T]{
		Off:         h.off,
		Provisional: h.provisional,
		Final:       h.final,
		NodeUID:     h.nodeUID,
		Cause:       v.cause,
		Noticed:     v.now,
	}
	if h.source != nil {
		state.Object = sync.OnceValue(object)
	}
	return state
}

func (p *publisher) announce(v *view) {
	if p.quietUntil.IsZero() {
		p.quietUntil = v.now.Add(quietStart)
		p.faultSince = map[kubelet.ConditionType]time.Time{}
		// What an earlier agent announced is not announced again.
		if stored := v.Stored.Node; stored != nil {
			p.logged = stored.Conditions
			p.recorded = stored.Conditions
			p.findings = stored.Findings
		}
	}
	conditions := v.report.Node.Conditions
	for _, condition := range conditions {
		if condition.Status == kubelet.True {
			delete(p.faultSince, condition.Type)
		} else {
			p.faultSince[condition.Type] = cmp.Or(p.faultSince[condition.Type], v.now)
		}
	}

	isStarting := v.now.Before(p.quietUntil)
	toLog := withoutFaults(p.logged, conditions, func(kubelet.Condition) bool { return isStarting })
	p.logTransitions(toLog)
	p.logged = toLog

	toRecord := withoutFaults(p.recorded, conditions, func(fault kubelet.Condition) bool {
		return isStarting || mayPass(fault) && v.now.Sub(p.faultSince[fault.Type]) < passingFault
	})
	p.objects.Events.Conditions(p.recorded, toRecord)
	p.recorded = toRecord
	if v.rebuilt {
		p.objects.Events.Findings(p.findings, v.report.Findings, v.Kubelet.Pods)
		p.findings = v.report.Findings
	}
}

// mayPass reports whether a healthy node has this condition while its kubelet, or a source, is briefly away.
func mayPass(condition kubelet.Condition) bool {
	switch condition.Type {
	case kubelet.AllocationsCurrent, kubelet.PolicyKnown:
		return condition.Status != kubelet.True
	case kubelet.PinningEnforced:
		return condition.Status == kubelet.Unknown
	default:
		return false
	}
}

// withoutFaults returns the current conditions. One that is not True and is too new stays as it was announced.
func withoutFaults(announced, current []kubelet.Condition, isTooNew func(kubelet.Condition) bool) []kubelet.Condition {
	var kept []kubelet.Condition
	for _, condition := range current {
		i := slices.IndexFunc(announced, func(old kubelet.Condition) bool { return old.Type == condition.Type })
		switch {
		case condition.Status == kubelet.True || !isTooNew(condition):
			kept = append(kept, condition)
		case i >= 0:
			kept = append(kept, announced[i])
		}
	}
	return kept
}

func (p *publisher) logTransitions(conditions []kubelet.Condition) {
	for _, c := range conditions {
		old := kubelet.Node{Conditions: p.logged}.Condition(c.Type)
		switch {
		case c.Status != kubelet.True && old != c:
			p.log.Warn(string(c.Type)+" is "+string(c.Status), "reason", c.Reason, "detail", c.Message)
		case old.Reason != "" && old.Status != c.Status:
			p.log.Info(string(c.Type) + " is True")
		}
	}
}
