package podresources

import (
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestTheSetupSaysWhatOverridesTheMainFile(t *testing.T) {
	const (
		header    = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		threshold = `"evictionHard":{"memory.available":"100Mi"}`
		configz   = "kubelet/configz.json"
		file      = "kubelet/config.yaml"
	)
	answer := func(fields string) string { return `{"kubeletconfig": {"maxPods": 110, ` + threshold + fields + `}}` }
	for name, test := range map[string]struct {
		files map[string]string
		want  kubelet.EncodedSetup
	}{
		"defaults, and what no rule reads, are left out": {
			map[string]string{
				configz: answer(`, "cpuManagerPolicy": "none", "port": 10250, "failSwapOn": true, "tracing": {"endpoint": "collector:4317"}`),
				file:    "tracing: {endpoint: 'collector:4317'}",
			},
			`{"settings":{` + threshold + `,"tracing":{}}}`,
		},
		"a flag shows as a difference": {
			map[string]string{configz: answer(`, "failSwapOn": false, "featureGates": {"A": true, "B": true}`), file: "featureGates: {A: true}"},
			`{"settings":{"featureGates":{"A":true,"B":true},` + threshold + `,"failSwapOn":false},` +
				`"fromFlags":[["failSwapOn"],["featureGates","B"]]}`,
		},
		"the kubelet's own count of reserved CPUs is no flag": {
			map[string]string{configz: answer(`, "reservedSystemCPUs": "0", "systemReserved": {"cpu": "1"}`), file: "reservedSystemCPUs: '0'"},
			`{"settings":{"reservedSystemCPUs":"0",` + threshold + `}}`,
		},
		"without the files": {map[string]string{configz: answer("")}, `{"settings":{` + threshold + `},"flagsUnknown":true}`},
		"without /configz": {
			map[string]string{
				file:                              "maxPods: 20",
				"kubelet/config.yaml.d/10-a.conf": header + "maxPods: 30\nsecret: word",
				"kubelet/kubeadm-flags.env":       `KUBELET_KUBEADM_ARGS="--topology-manager-policy=restricted"`,
			},
			`{"settings":{"topologyManagerPolicy":"restricted",` + threshold + `,"maxPods":30,"serializeImagePulls":true},` +
				`"fromFlags":[["topologyManagerPolicy"]],"fromDropIns":[["maxPods"]],"flagsUnknown":true,"filesOnly":true}`,
		},
		"a path is published only as a digest, and a default not at all": {
			map[string]string{
				configz:                           answer(""),
				file:                              "port: 10250\ncgroupDriver: systemd\ntlsPrivateKeyFile: /etc/key",
				"kubelet/config.yaml.d/10-a.conf": header + "cgroupDriver: null\nstaticPodPath: /etc/key",
			},
			`{"settings":{` + threshold + `,"serializeImagePulls":true},"fromDropIns":[["staticPodPath"]],` +
				`"digests":{"staticPodPath":"9a5ec10e6929","tlsPrivateKeyFile":"9a5ec10e6929"}}`,
		},
		"an answer that an earlier release has trimmed": {map[string]string{configz: `{"kubeletconfig": {}}`}, ""},
	} {
		capture := fstest.MapFS{}
		for path, content := range test.files {
			capture[path] = &fstest.MapFile{Data: []byte(content)}
		}
		reading := readRecordedConfig(capture)
		fixture.Expect(t, name, test.want, reading.Setup)
		fixture.Expect(t, name+", from a capture", test.want, recaptured(t, reading).Setup)
	}
}
