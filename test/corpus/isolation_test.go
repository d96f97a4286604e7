package corpus_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func TestCasesOfRuntimesAndIsolation(t *testing.T) {
	type kinds = []kubelet.FindingKind
	for _, c := range []struct {
		name      string
		kinds     kinds
		condition string
		// pod is described, from the object that the agent would publish.
		pod  string
		want string
	}{
		{"crio-shared-cpus", nil, "True Enforced", "a", "CPUs 1-2,4-5 default/a (app)"},
		{"crio-mixed-cpus-partition", nil, "True Enforced", "a", "CPUs 1-2,4-5 default/a (app)"},
		{"crio-housekeeping", nil, "True Enforced", "a", "Held to its CPUs"},
		{"unrequested-irq", kinds{kubelet.Interrupts}, "True Enforced", "a", "interrupted by eth0-rx-0 (IRQ 44)"},
		{"ephemeral-container", kinds{kubelet.Intrusion}, "False Intrusion", "integer", "End this ephemeral container"},
		{"gvisor", kinds{kubelet.Intrusion}, "False Intrusion", "integer", "no restart helps"},
		{"kata", nil, "Unknown ContainersNotFound", "integer", "not known: the container has no cgroup of its own"},
		{"pinned-by-others", nil, "True PinnedByOthers", "a", "CPUs 1,5 default/a (app)"},
		{"throttled", kinds{kubelet.Throttled}, "True Enforced", "rt", "failed: Throttled"},
		{"host-services", kinds{kubelet.HostServices}, "True Enforced", "a", "note: HostServices"},
		{"isolcpus", kinds{kubelet.NotIsolated, kubelet.NotIsolated}, "True Enforced", "rt", "failed: NotIsolated"},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := auditCapture(t, fixture.Unpack(t, casePath(c.name, "capture.tar.gz")))
			var found kinds
			for _, finding := range node.Findings {
				found = append(found, finding.Kind)
			}
			fixture.Expect(t, "findings", c.kinds, found)
			pinning := node.Condition(kubelet.PinningEnforced)
			fixture.Expect(t, "condition", c.condition, string(pinning.Status)+" "+pinning.Reason)

			object, err := json.Marshal(codec.ToCNR(node))
			fixture.Must(t, err)
			dir := t.TempDir()
			fixture.Write(t, filepath.Join(dir, "cnr.json"), object)
			output, _ := numa(t, dir, "describe -o wide -n default --from cnr.json pod/"+c.pod)
			if !strings.Contains(oneLine(output), c.want) {
				t.Errorf("want %q in:\n%s", c.want, output)
			}
		})
	}
}
