package podresources

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/numascout/numascout/kubelet"
)

func TestTheReservationOfTheFilesAndOfTheirCopy(t *testing.T) {
	const (
		mebi   = 1 << 20
		head   = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		nodefs = "evictionHard: {nodefs.available: 5%}\n"
		merge  = "mergeDefaultEvictionSettings: true\n"
	)
	type reservation struct {
		reserved, eviction int64
		isPercentage       bool
	}
	for _, c := range []struct {
		file, dropIn string
		want         reservation
	}{
		{want: reservation{eviction: 100 * mebi}},
		{
			file: "kubeReserved: {cpu: '1', memory: 1Gi}\nsystemReserved: {memory: 1M}",
			want: reservation{reserved: 1024*mebi + 1e6, eviction: 100 * mebi},
		},
		{file: "evictionHard: {}"},
		{file: nodefs},
		{file: nodefs + merge, want: reservation{eviction: 100 * mebi}},
		{file: merge + "evictionHard: {memory.available: 1Mi}", want: reservation{eviction: mebi}},
		{file: "evictionHard: {memory.available: 0%}"},
		{file: "evictionHard: {memory.available: 5%}", want: reservation{isPercentage: true}},
		{dropIn: nodefs, want: reservation{eviction: 100 * mebi}},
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
			got := reservation{startup.Reserved, startup.Eviction, startup.EvictionIsPercentage}
			if got != c.want {
				t.Errorf("%q with the drop-in %q: got %+v, want %+v", c.file, c.dropIn, got, c.want)
			}
		}
	}
}

func TestFilesThatTheKubeletCannotReadSayNothingOfItsStart(t *testing.T) {
	for _, file := range []*configFile{
		nil,
		{DropInsUnread: true},
		{ReservedSystemCPUs: "x"},
		{KubeReserved: map[kubelet.Resource]string{kubelet.Memory: "lots"}},
		{EvictionHard: map[string]string{memorySignal: "some"}},
	} {
		if startup := file.startup(); startup != nil {
			t.Errorf("%+v gives %+v", file, startup)
		}
	}
}
