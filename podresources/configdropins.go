package podresources

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// The limits of a drop-in directory. The size is that of the merged configuration, as JSON.
const (
	maxDropIns     = 256
	maxMergedBytes = 1 << 20
)

const (
	// dropInSuffix makes the name of the usual drop-in directory from that of the configuration file.
	dropInSuffix = ".d"

	dropInsUnreadProblem = "the kubelet's drop-ins cannot be read; set --kubelet-config-dir " +
		"(the chart's kubeletConfigDir) to its --config-dir, or to none if it has no such flag"
)

// dropInDir is a directory that may be the kubelet's --config-dir.
type dropInDir struct {
	// files is nil if the kubelet has no such directory.
	files fs.FS
	path  string
	// guessed is set if the operator did not name the directory, so that it need not exist.
	guessed bool
}

func (p Paths) dropIns() dropInDir {
	switch {
	case p.ConfigDir == NoPath, p.ConfigDir == "" && p.Config == NoPath:
		return dropInDir{}
	case p.ConfigDir == "":
		return dropInDir{files: os.DirFS(p.Config + dropInSuffix), path: p.Config + dropInSuffix, guessed: true}
	default:
		return dropInDir{files: os.DirFS(p.ConfigDir), path: p.ConfigDir}
	}
}

func (d dropInDir) exists() bool {
	if d.files == nil {
		return false
	}
	_, err := fs.Stat(d.files, ".")
	return err == nil
}

// list returns the drop-ins in the order in which the kubelet applies them.
func (d dropInDir) list() ([]string, error) {
	if d.files == nil {
		return nil, nil
	}
	var names []string
	err := fs.WalkDir(d.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "." && d.guessed && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() || path.Ext(name) != ".conf":
			return nil
		case len(names) == maxDropIns:
			return fmt.Errorf("there are more than %d", maxDropIns)
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

// applyTo returns the configuration with the drop-ins merged over it. If one cannot be read, it
// returns the error and the configuration marked with DropInsUnread.
func (d dropInDir) applyTo(base configFile) (*configFile, error) {
	merged, err := d.mergeDropIns(base)
	if err != nil {
		base.DropInsUnread = true
		base.Undecodable = whyUndecodable(err)
		return &base, fmt.Errorf("reading the drop-ins in %s: %w", d.path, err)
	}
	return merged, nil
}

// mergeDropIns models mergeKubeletConfigurations in cmd/kubelet/app/server.go: each drop-in is a
// JSON merge patch. The kubelet decodes the result without regard to case. A drop-in's key in the
// wrong case therefore counts, unless the right key is there too and sorts after it.
func (d dropInDir) mergeDropIns(base configFile) (*configFile, error) {
	names, err := d.list()
	if err != nil {
		return nil, err
	}
	if d.exists() {
		base = base.beforeDropIns()
	}
	merged := plainjson.Encode(base)
	digests := base.Digests
	var patched []kubelet.Field
	for _, name := range names {
		patch, err := (&File[[]byte]{Path: name, Open: d.files.Open, Parse: parseDropIn}).Read()
		if err != nil {
			return nil, err
		}
		if len(merged)+len(*patch) > maxMergedBytes {
			return nil, fmt.Errorf("with %s they pass the limit of %d MiB", name, maxMergedBytes>>20)
		}
		patched = append(patched, fieldsOf(*patch)...)
		digests = digests.With(kubelet.DigestsOf(*patch))
		merged, err = jsonpatch.MergePatch(merged, *patch)
		if err != nil {
			return nil, fmt.Errorf("merging %s: %w", name, err)
		}
	}
	var file configFile
	if err := quantity.Unmarshal(merged, &file); err != nil {
		return nil, fmt.Errorf("the merged configuration %w: %.200w", ErrUnparsed, err)
	}
	file.Digests = digests
	file.FromDropIns = sortedFields(file.FromDropIns, file.keptOf(patched))
	// The default threshold is settled before the drop-ins. A reader of our copy must not fill it in again.
	file.MergeDefaultEvictionSettings = false
	if file.EvictionHard == nil {
		file.EvictionHard = map[string]string{}
	}
	return &file, nil
}

// parseDropIn returns the drop-in as JSON. The kubelet does not start with one of another kind.
func parseDropIn(data []byte) (*[]byte, error) {
	text, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, err
	}
	var got metav1.TypeMeta
	if err := k8sjson.UnmarshalCaseSensitivePreserveInts(text, &got); err != nil {
		return nil, err
	}
	want := metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: configKind}
	if got != want {
		return nil, fmt.Errorf("it must have apiVersion %s and kind %s", want.APIVersion, want.Kind)
	}
	return &text, kubelet.CheckDecodes(text)
}

// ConfigPaths returns the files and the directory whose change may change the kubelet's configuration.
func ConfigPaths(paths Paths) []string {
	list := []string{paths.kubeadmFlags()}
	if paths.Config != NoPath {
		list = append(list, paths.Config)
	}
	dir := paths.dropIns()
	if dir.files != nil {
		list = append(list, dir.path)
	}
	names, _ := dir.list() // whoever reads the configuration reports the error
	for _, name := range names {
		list = append(list, filepath.Join(dir.path, name))
	}
	return list
}
