package plugin

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/describe"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestACheckPassesOnlyIfItWasMade(t *testing.T) {
	const passed, failed, notKnown = describe.CheckPassed, describe.CheckFailed, describe.CheckNotKnown
	db := kubelet.PodRef{PodName: kubelet.PodName{Namespace: "default", Name: "db"}, UID: "uid-db"}
	note := func(kind kubelet.FindingKind, cpus string) func(*synthetic.Host) {
		return func(h *synthetic.Host) {
			h.Topology.Findings = []kubelet.Finding{{Kind: kind, Severity: kubelet.SeverityNote, CPUs: synthetic.IDs(cpus)}}
		}
	}
	omitNotes := func(h *synthetic.Host) {
		note(kubelet.HostServices, "8")(h)
		h.Topology.FindingsOmitted = 1
	}
	intrusion := func(finding kubelet.Finding) func(*synthetic.Host) {
		finding.Kind = kubelet.Intrusion
		return func(h *synthetic.Host) { h.Topology.Findings = []kubelet.Finding{finding} }
	}
	for _, c := range []struct {
		name string
		edit func(*synthetic.Host)
		kind kubelet.FindingKind
		want describe.CheckResult
	}{
		{"no finding", func(*synthetic.Host) {}, kubelet.HostLoad, passed},
		{"a note on its CPUs", note(kubelet.Interrupts, "3,8"), kubelet.Interrupts, failed},
		{"a note on other CPUs", note(kubelet.Interrupts, "8"), kubelet.Interrupts, passed},
		{"an intruder", intrusion(kubelet.Finding{Hurts: []kubelet.PodName{db.PodName}}), kubelet.Intrusion, failed},
		{"its own intrusion", intrusion(kubelet.Finding{Pod: db}), kubelet.Intrusion, passed},
		{"an intruder with many victims", intrusion(kubelet.Finding{HurtsOmitted: 1}), kubelet.Intrusion, notKnown},
		{"omitted notes, for a note", omitNotes, kubelet.SharedCore, notKnown},
		{"omitted notes, for what may be a note", omitNotes, kubelet.HostLoad, notKnown},
		{"omitted notes, for a warning", omitNotes, kubelet.Throttled, passed},
		{"an older agent", func(h *synthetic.Host) {
			h.Topology.Coverage = kubelet.Coverage{}
		}, kubelet.CPUDrift, notKnown},
		{"a kind that is not checked", func(h *synthetic.Host) {
			h.Topology.Coverage.Checked = []kubelet.FindingKind{kubelet.CPUDrift}
		}, kubelet.Interrupts, notKnown},
		{"a container that has just restarted", func(h *synthetic.Host) {
			running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
			h.Pods[0].Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: running}}
		}, kubelet.HostLoad, notKnown},
		{"a stale node", func(h *synthetic.Host) {
			h.Topology.Conditions[0].Status = kubelet.False
		}, kubelet.CPUDrift, notKnown},
		{"CRI-O's shared CPUs", func(h *synthetic.Host) {
			h.Topology.Coverage.Containers = []kubelet.ContainerCoverage{{Pod: db, CPUs: synthetic.IDs("1-3")}}
		}, kubelet.HostLoad, notKnown},
	} {
		host := auditedHost()
		c.edit(host)
		fixture.Expect(t, c.name, c.want, checkOfDB(synthetic.Cluster(host), c.kind))
	}
}

func TestNoCheckPassesBeforeANewAgentHasMeasured(t *testing.T) {
	host := auditedHost()
	object := codec.ToCNR(host.Topology)
	object.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
	builder := cluster.NewBuilder()
	builder.AddCNR(object)
	builder.AddNode(host.Node)
	builder.AddPod(host.Pods[0])
	fixture.Expect(t, "HostLoad", describe.CheckNotKnown, checkOfDB(synthetic.Build(builder), kubelet.HostLoad))
}

// auditedHost has the pod db, which has had CPUs 2-3 for an hour.
func auditedHost() *synthetic.Host {
	host := synthetic.Lab("n0").Hold("db", "2-3", 64*synthetic.Mi, "0")
	host.Pods[0].Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Hour)))
	host.Topology.Coverage.Checked = kubelet.IsolationKinds()
	return host
}

func checkOfDB(f *planner.Cluster, kind kubelet.FindingKind) describe.CheckResult {
	held, _ := describe.PodOf(f, kubelet.PodName{Namespace: "default", Name: "db"})
	for _, check := range held.Isolation {
		if check.Kind == kind {
			return check.Result
		}
	}
	return ""
}
