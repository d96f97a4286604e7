package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporter"
)

// outbox is what the loop has told the world.
type outbox struct {
	// resumed is set once the stored CustomNodeResource has been read.
	resumed        bool
	conditions     []kubelet.Condition
	findings       []kubelet.Finding
	kubeletVersion string
}

// resume takes up what an earlier agent published, once, and reports whether it did so now.
func (a *Agent) resume() bool {
	stored := a.reporter.CNR.Stored()
	if a.out.resumed || !stored.Synced {
		return false
	}
	a.out.resumed = true
	if len(stored.Items) == 0 {
		return true
	}
	object, _ := reporter.ParseCNR(stored.Items[0])
	published, err := codec.FromCNR(object)
	if err != nil {
		return true // not ours, or too new: there is nothing to take up
	}
	a.state = a.state.Resume(published, time.Now())
	a.kernel.metrics = object.Status.NodeMetricStatus
	if a.out.conditions == nil {
		a.out.conditions, a.out.findings = published.Conditions, published.Findings
	}
	return true
}

// fullNode is the report's node, with the conditions that are the agent's own affair.
func (a *Agent) fullNode() kubelet.Node {
	node := a.report.Node
	node.Conditions = slices.Concat(node.Conditions, a.settings.conditions(), a.plugins.conditions())
	return node
}

func (a *Agent) publish(cause string, noticed time.Time) {
	a.plugins.read(a.settings.current.Settings.Plugins.Priorities)
	if !a.settings.decided {
		return
	}
	node, report := a.fullNode(), a.report
	informer := a.settings.current.Settings.Fingerprint.InformerMode
	if want := a.wantCNR(node, cause, noticed); a.out.resumed || want.Off {
		a.reporter.CNR.Want(want)
	}
	// Go runs the goroutine that was woken last first, so the small object does not wait for the large one.
	a.reporter.NRT.Want(reporter.Want[nrtapi.NodeResourceTopology]{
		Object: func() *nrtapi.NodeResourceTopology { return nrt.FromReport(report, informer) },
		Off:    !a.settings.current.Settings.Objects.NodeResourceTopology, NodeUID: a.nodeUID(), Cause: cause, Noticed: noticed,
	})
	a.logTransitions(node.Conditions)
	a.reporter.Events.Conditions(a.out.conditions, node.Conditions)
	a.reporter.Events.Findings(a.out.findings, report.Findings)
	a.out.conditions, a.out.findings = node.Conditions, report.Findings
}

func (a *Agent) wantCNR(node kubelet.Node, cause string, noticed time.Time) reporter.Want[cnr.CustomNodeResource] {
	settings, metrics, contributions := a.settings.current.Settings, a.kernel.metrics, a.plugins.snapshot.Contributions
	return reporter.Want[cnr.CustomNodeResource]{
		Object: func() *cnr.CustomNodeResource {
			object := codec.ToCNR(node)
			object.Status.NodeMetricStatus = metrics
			codec.AddDeviceZones(object, node, settings.DeviceZones)
			codec.Merge(object, contributions)
			return object
		},
		Off: !settings.Objects.CustomNodeResource, Provisional: !a.report.Initialized, NodeUID: a.nodeUID(), Cause: cause, Noticed: noticed,
	}
}

func (a *Agent) nodeUID() types.UID {
	if node := a.ownNode(); node != nil {
		return node.UID
	}
	return ""
}

func (a *Agent) logTransitions(conditions []kubelet.Condition) {
	for _, c := range conditions {
		old := kubelet.Node{Conditions: a.out.conditions}.Condition(c.Type)
		if c.Status != kubelet.True && old != c {
			a.options.Log.Warn(string(c.Type)+" is "+string(c.Status), "reason", c.Reason, "detail", c.Message)
		} else if old.Reason != "" && old.Status != c.Status {
			a.options.Log.Info(string(c.Type) + " is True")
		}
	}
}

// sayStopped marks the agent not ready, leaving all else in place for the next one. It reports
// whether the keeper has a last write to make.
func (a *Agent) sayStopped(ctx context.Context, pending *sync.WaitGroup) bool {
	if !a.out.resumed || a.out.conditions == nil || !a.settings.decided {
		return false
	}
	stopped := kubelet.Condition{Type: kubelet.AgentReady, Status: kubelet.False, Reason: "Stopped", Message: "the agent was stopped, so this object no longer follows the kubelet"}
	node := a.fullNode()
	node.Conditions[slices.IndexFunc(node.Conditions, func(c kubelet.Condition) bool { return c.Type == kubelet.AgentReady })] = stopped
	want := a.wantCNR(node, "stop", time.Now())
	want.Final = true
	a.reporter.CNR.Want(want)
	pending.Go(func() {
		if err := a.reporter.Events.Last(ctx, stopped); err != nil {
			a.options.Log.Warn("recording that the agent has stopped", "error", err)
		}
	})
	return true
}
