package capture_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func replayCase(t *testing.T, name string) report.Report {
	t.Helper()
	opened, err := capture.Open(t.Context(), filepath.Join("testdata", name+".tar.gz"))
	fixture.Must(t, err)
	defer opened.Close()
	replayed, err := capture.Replay(opened.FS, time.Now())
	fixture.Must(t, err)
	return replayed
}

func TestFingerprintsOfCapturedNodes(t *testing.T) {
	running := []string{"fill1", "fill2", "fill3", "fill4", "fill5"}
	for name, pods := range map[string]map[nrt.InformerMode][]string{
		"completed-job": {nrt.InformerDedicated: {"job"}, nrt.InformerShared: {}},
		"refused-pod":   {nrt.InformerDedicated: append([]string{"refused"}, running...), nrt.InformerShared: running},
		"device-without-topology": {
			nrt.InformerDedicated: {"bridge", "loose", "nic"}, nrt.InformerShared: {"bridge", "loose", "nic"},
		},
	} {
		replayed := replayCase(t, name)
		for informer, names := range pods {
			want := podfingerprint.NewFingerprint(len(names))
			for _, pod := range names {
				fixture.Must(t, want.Add("default", pod))
			}
			object := nrt.FromNode(replayed.Node, nil, replayed.Counted, informer)
			got, _ := attribute.Get(object.Attributes, podfingerprint.Attribute)
			fixture.Expect(t, name+" with the informer "+string(informer), want.Sign(), got.Value)
		}
	}
}

func TestPoliciesOfNodesCapturedWithoutConfigz(t *testing.T) {
	for name, want := range map[string]kubelet.TopologyPolicy{
		"config-drop-in":  kubelet.PolicySingleNUMANode,
		"config-key-case": kubelet.PolicyNone,
	} {
		// Nothing in these captures rules out a flag, so the policy of their files is only reported.
		node := replayCase(t, name).Node
		fixture.Expect(t, name, kubelet.PolicyUnknown, node.Config.Policy)
		known := node.Condition(kubelet.PolicyKnown)
		if known.Status != kubelet.False || !strings.Contains(known.Message, fmt.Sprintf("the policy %q", want)) {
			t.Errorf("%s: want False and the policy %s, got %+v", name, want, known)
		}
	}
}

// The agent of the first release made this capture, and that release's `show` printed the object.
func TestAnAgentsCaptureOfFormat1GivesItsAnswer(t *testing.T) {
	var want cnr.CustomNodeResource
	fixture.Must(t, yaml.UnmarshalStrict(fixture.Read(t, "testdata/format-1-agent.yaml"), &want))
	replayed := replayCase(t, "format-1-agent")
	fixture.Expect(t, "object", &want, replayed.CNR.Object())
	fixture.Expect(t, "PinningEnforced", kubelet.False, replayed.Node.Condition(kubelet.PinningEnforced).Status)
}
