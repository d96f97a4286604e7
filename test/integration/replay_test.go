package integration_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fakeplugin"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// withoutTimes drops what the reporter adds as it writes.
func withoutTimes(object *cnr.CustomNodeResource) string {
	object = object.DeepCopy()
	for i := range object.Status.Conditions {
		object.Status.Conditions[i].LastHeartbeatTime.Reset()
	}
	for i := range object.Spec.Taints {
		object.Spec.Taints[i].TimeAdded = nil
	}
	return fmt.Sprintf(
		"%s\n%s\n%s",
		plainjson.Encode(object.Labels),
		plainjson.Encode(object.Spec),
		plainjson.Encode(object.Status),
	)
}

func TestAnAgentsCaptureReplaysTheAuditAndBothObjects(t *testing.T) {
	n := newNode(t)
	plugins := fixture.SocketDir(t)
	fakeplugin.Start(t, plugins, "facts", fakeplugin.Answer("Metadata.Labels", `{"facts": "1"}`))
	config := filepath.Join(t.TempDir(), "config.yaml")
	fixture.Write(t, config, []byte("apiVersion: numascout.dev/v1alpha1\nkind: AgentConfiguration\n"+
		"nodeMetrics: {enabled: true}\ndeviceZones: {lab.test/nic: NIC}\nfindings: {silenced: [SharedCore]}\n"))
	n.Kubelet.Change(func(state *fakekubelet.State) {
		state.Devices = []kubelet.Device{{Resource: "lab.test/nic", ID: "nic0", NUMA: kubelet.NewIDSet(1)}}
	})
	drifting := n.Run("drifting", rig.App(1, 4, 5))
	n.Pin(drifting, rig.App(1, 4, 5, 6, 7))
	n.Touch(n.Run("remote", rig.App(2, 8, 9, 10)), "app", 3, 64<<20)
	n.StartAgent("--config", config, "--plugin-dir", plugins)
	n.AwaitEvent("drifting", "CPUDrift")
	n.AwaitEvent("remote", "RemoteMemory")
	awaitLabel(n, "facts", "1")

	var snapshot capture.Snapshot
	var replayed report.Report
	fixture.Eventually(t, "a replay equal to the objects", func() error {
		file := filepath.Join(t.TempDir(), "capture.tar.gz")
		_, err := n.Command("capture", "-o", file, "--debug-socket", n.DebugSocket())
		fixture.Must(t, err)
		snapshot, err = capture.ReadSnapshot(os.DirFS(fixture.Unpack(t, file)), time.Now())
		fixture.Must(t, err)
		replayed = snapshot.Report(time.Now())
		published := n.NRTs.Latest()
		return errors.Join(
			rig.Equal(withoutTimes(n.CNRs.Latest()), withoutTimes(replayed.CNR.Object())),
			rig.Equal(published.Zones, replayed.NRT.Zones),
			rig.Equal(published.Attributes, replayed.NRT.Attributes))
	})
	kinds := func(findings []kubelet.Finding) (found []kubelet.FindingKind) {
		for _, finding := range findings {
			found = append(found, finding.Kind)
		}
		return found
	}
	fixture.Expect(
		t,
		"findings",
		[]kubelet.FindingKind{kubelet.CPUDrift, kubelet.RemoteMemory},
		kinds(replayed.Findings),
	)

	// The findings are drawn anew and not copied, so one goes when its evidence does.
	snapshot.Notes.Agent.State.Usage.Latest.Resident = nil
	fixture.Expect(t, "findings without the evidence of remote memory",
		[]kubelet.FindingKind{kubelet.CPUDrift}, kinds(snapshot.Report(time.Now()).Findings))
}
