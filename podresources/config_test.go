package podresources

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const kubeletYAML = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
cpuManagerPolicyOptions: {full-pcpus-only: "true"}
cpuManagerReconcilePeriod: 5s
topologyManagerPolicy: restricted # and no scope
reservedSystemCPUs: 0-1
reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]
featureGates: {PodLevelResourceManagers: true, Unrelated: true}
`

func readConfigText(t *testing.T, text string) ConfigReading {
	t.Helper()
	paths := Paths{Root: t.TempDir()}.WithDefaults()
	fixture.Write(t, filepath.Join(paths.Root, "config.yaml"), []byte(text))
	return ReadConfig(t.Context(), paths, nil, nil)
}

func TestConfigFileAsEditorsSaveIt(t *testing.T) {
	want := kubelet.Config{
		Policy: kubelet.PolicyRestricted, Scope: kubelet.ScopeContainer, CPUManager: kubelet.ManagerOn, CPUOptions: kubelet.Options{"full-pcpus-only": "true"},
		ReservedCPUs: kubelet.NewIDSet(0, 1), ReservedMemory: map[int]kubelet.Amounts{0: {kubelet.Memory: 1 << 30}},
		FeatureGates: map[string]bool{"PodLevelResourceManagers": true}, ReconcileSeconds: 5,
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(kubeletYAML)
	fixture.Must(t, err)
	for name, text := range map[string]string{
		"clean": kubeletYAML, "CRLF": strings.ReplaceAll(kubeletYAML, "\n", "\r\n"), "BOM": "\ufeff" + kubeletYAML, "UTF-16": utf16,
		"marker": "---\n" + kubeletYAML, "mirrored": string(TrimConfig([]byte(kubeletYAML))),
	} {
		fixture.Expect(t, name, want, readConfigText(t, text).Config)
	}
}

func TestAPolicyThatIsNotStatedIsUnknown(t *testing.T) {
	for text, cause := range map[string]string{
		"":                               "leaves out topologyManagerPolicy",
		"cpuManagerPolicy: static":       "leaves out topologyManagerPolicy",
		"topologyManagerPolicy: numeric": `does not know the topology policy "numeric"`,
		"kind: Config":                   "not KubeletConfiguration",
		"a: [":                           "does not parse",
	} {
		if got := readConfigText(t, text); got.Config.Policy != kubelet.PolicyUnknown || !strings.Contains(got.Problem, cause) {
			t.Errorf("%q gave %+v", text, got.ObservedConfig)
		}
	}
}
