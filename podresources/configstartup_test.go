package podresources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/numascout/numascout/kubelet"
)

func TestTheEvictionThresholdOfTheFilesAndOfTheirCopy(t *testing.T) {
	const (
		head   = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		nodefs = "evictionHard: {nodefs.available: 5%}\n"
		merge  = "mergeDefaultEvictionSettings: true\n"
	)
	for _, c := range []struct{ file, dropIn, want string }{
		{want: "100Mi"},
		{file: "evictionHard: {}"},
		{file: nodefs},
		{file: nodefs + merge, want: "100Mi"},
		{file: merge + "evictionHard: {memory.available: 1Mi}", want: "1Mi"},
		{file: "evictionHard: {memory.available: 5%}", want: "5%"},
		{dropIn: nodefs, want: "100Mi"},
		{file: nodefs, dropIn: merge},
		{dropIn: "evictionHard: null"},
	} {
		write := func(path, content string) {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		host := Paths{Root: t.TempDir()}.WithDefaults()
		write(host.Config, head+c.file)
		write(filepath.Join(host.Config+dropInSuffix, "a.conf"), head+c.dropIn)
		trimmed, err := TrimmedConfig(host)
		if err != nil {
			t.Fatal(err)
		}
		mirror := Paths{Root: t.TempDir()}.WithDefaults()
		write(mirror.Config, string(trimmed))

		for _, paths := range []Paths{host, mirror} {
			startup := ReadConfig(t.Context(), paths, nil, nil).Startup
			got := startup.Settings.EvictionHard[memorySignal]
			if got != c.want {
				t.Errorf("%q with the drop-in %q: got %q, want %q", c.file, c.dropIn, got, c.want)
			}
		}
	}
}

func TestFilesThatCannotBeReadSayNothingOfTheKubeletsStart(t *testing.T) {
	for _, file := range []*configFile{nil, {DropInsUnread: true}} {
		if startup := file.startup(); startup != nil {
			t.Errorf("%+v gives %+v", file, startup)
		}
	}
}

func TestAFileThatDoesNotDecodeIsNamedWithoutItsContent(t *testing.T) {
	for content, want := range map[string]string{
		"cpuManagerPolicyOptions: {full-pcpus-only: true}": `a value of the wrong type in "cpuManagerPolicyOptions"`,
		"staticPodURLHeader: {Authorization: secret}":      `a value of the wrong type in "staticPodURLHeader"`,
		"{[secret]: 1}": "a file that does not parse",
		"logging: {options: {json: {infoBufferSize: '1e-999999'}}}": "a file that does not parse",
	} {
		paths := Paths{Root: t.TempDir()}.WithDefaults()
		if err := os.WriteFile(paths.Config, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ReadConfig(t.Context(), paths, nil, nil).Startup.Undecodable; got != want {
			t.Errorf("%s: got %q, want %q", content, got, want)
		}
	}
}

func FuzzStartErrors(f *testing.F) {
	f.Add("memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 0, limits: {memory: 1.5Gi}}]\nevictionHard: {memory.available: 5%}")
	f.Add("memoryManagerPolicy: Static\nreservedMemory: [{limits: {memory: -1}}]\nkubeReserved: {cpu: 1e18, hugepages-0: 1m}")
	f.Add("topologyManagerPolicy: restricted\ntopologyManagerPolicyOptions: {numa-score-weights: 'cpu=1,='}")
	f.Add("cpuManagerPolicy: \"\\e[31m\"\nfeatureGates: {\"a\\nb\": true}\nkubeReserved: {\"\\e\": '1'}\nlogging: {format: \"\\e\"}")
	f.Add("memoryManagerPolicy: Static\nreservedMemory: [{limits: {\"hugepages-\\e\": 1}}]")
	machine := kubelet.Machine{NUMA: []kubelet.NUMANode{{CPUs: kubelet.NewIDSet(0, 1), Memory: kubelet.Amounts{kubelet.Memory: 1 << 32}}}}
	f.Fuzz(func(t *testing.T, file string) {
		parsed, err := parseConfigFile([]byte(file))
		if err != nil || parsed.DropInsUnread {
			return
		}
		for _, e := range new(parsed.withEvictionDefault()).startup().StartErrors(kubelet.Host{Machine: machine, Version: "v1.38.0"}) {
			text := e.Error() + e.Field.String()
			if e.Fix != nil {
				text += e.Fix.String()
			}
			if strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("a control character in %q", text)
			}
		}
	})
}
