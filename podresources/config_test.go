package podresources

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/topology/model"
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
	want := model.Settings{
		Policy: model.PolicyRestricted, Scope: model.ScopeContainer, CPUManager: model.ManagerOn, CPUOptions: model.Options{"full-pcpus-only": "true"},
		ReservedCPUs: model.NewIDSet(0, 1), ReservedMemory: map[int]model.Amounts{0: {model.Memory: 1 << 30}},
		FeatureGates: map[string]bool{"PodLevelResourceManagers": true}, ReconcileSeconds: 5,
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(kubeletYAML)
	fixture.Must(t, err)
	for name, text := range map[string]string{
		"clean": kubeletYAML, "CRLF": strings.ReplaceAll(kubeletYAML, "\n", "\r\n"), "BOM": "\ufeff" + kubeletYAML, "UTF-16": utf16,
		"marker": "---\n" + kubeletYAML, "mirrored": string(TrimConfig([]byte(kubeletYAML))),
	} {
		fixture.Expect(t, name, want, readConfigText(t, text).Settings)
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
		if got := readConfigText(t, text); got.Settings.Policy != model.PolicyUnknown || !strings.Contains(got.Problem, cause) {
			t.Errorf("%q gave %+v", text, got.KubeletConfig)
		}
	}
}
