package podresources

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/numascout/numascout/kubelet"
)

// ConfigReading is the kubelet's configuration, and where it was read.
type ConfigReading struct {
	kubelet.ObservedConfig
	// Setup is empty if it is not known what the kubelet runs with.
	Setup kubelet.EncodedSetup
	// Transient is set if /configz failed in a way that is likely to end within seconds.
	Transient bool

	// file is the configuration in force, and onDisk is what the kubelet's files say.
	file, onDisk *configFile
	// sourceProblems says why /configz, and maybe the kubelet's files, could not be read.
	sourceProblems []string
}

// ReadConfig asks /configz, and falls back on the kubelet's file and drop-ins. Without a cluster or
// a Node, it reads only those.
func ReadConfig(ctx context.Context, paths Paths, cluster *rest.Config, node *Node) ConfigReading {
	file, fileErr := readConfigFiles(paths)
	configzErr := errors.New("the Node's address is not known")
	if cluster != nil && node != nil {
		var live *configFile
		live, configzErr = fetchConfigz(ctx, cluster, *node, servingCertificates(paths, file))
		if configzErr == nil {
			live.markComplete()
			return ConfigReading{onDisk: atNextStart(file, fileErr)}.withFile(live, kubelet.FromConfigz)
		}
	}
	reading := ConfigReading{
		onDisk:         atNextStart(file, fileErr),
		Transient:      errors.Is(configzErr, errUnreachable) || errors.Is(configzErr, errUnauthenticated),
		sourceProblems: []string{"/configz: " + configzErr.Error()},
	}
	switch {
	case file == nil:
		problem := fileErr.Error() + "; set --kubelet-config, to none if the kubelet has no --config"
		reading.sourceProblems = append(reading.sourceProblems, problem)
	case fileErr != nil:
		reading.sourceProblems = append(reading.sourceProblems, fileErr.Error())
	}
	return reading.withFile(file, kubelet.FromFile)
}

// WithFlags lays the kubelet's flags over what its files say. An answer of /configz includes the
// real flags, and so stays as it is.
func (r ConfigReading) WithFlags(flags KubeletFlags) ConfigReading {
	if reflect.ValueOf(flags).IsZero() {
		return r
	}
	r = r.WithFiles(ConfigFiles{flags.applyTo(*cmp.Or(r.onDisk, unknownFiles()))})
	if r.Source == kubelet.FromConfigz {
		return r
	}
	return r.withFile(flags.applyTo(*cmp.Or(r.file, unknownFiles())), kubelet.FromFile)
}

// Files returns the kubelet's files as they were at the time of the reading.
func (r ConfigReading) Files() ConfigFiles { return ConfigFiles{r.onDisk} }

// AgreeOnAdmission reports whether two readings of the files have the same settings for admission.
func (c ConfigFiles) AgreeOnAdmission(other ConfigFiles) bool {
	if c.merged == nil || other.merged == nil {
		return c.merged == other.merged
	}
	return reflect.DeepEqual(c.merged.observed(kubelet.FromFile), other.merged.observed(kubelet.FromFile))
}

// SinceStart takes the files as they were when the kubelet started. The kubelet reads them only then, so files
// that have changed since say nothing of it.
func (r ConfigReading) SinceStart(atStart ConfigFiles) ConfigReading {
	if r.Source != kubelet.FromFile || atStart.merged == nil || r.Files().AgreeOnAdmission(atStart) {
		return r
	}
	r.sourceProblems = append(slices.Clip(r.sourceProblems), "the kubelet's files have changed since it started, and no longer say "+
		"what it runs with: undo the change, or check it with `kubectl numa try-config` and restart the kubelet")
	return r.withFile(unknownFiles(), kubelet.FromFile)
}

// withFile takes the configuration from file, which is nil if none could be read.
func (r ConfigReading) withFile(file *configFile, source kubelet.ConfigSource) ConfigReading {
	r.file = file
	switch {
	case file == nil:
		r.ObservedConfig = kubelet.ObservedConfig{}
	case source == kubelet.FromConfigz:
		r.ObservedConfig = file.observed(source)
	default:
		r.ObservedConfig = file.confirmed()
	}
	r.Startup = r.onDisk.startup()
	r.Setup = r.setup()
	problems := slices.Clone(r.sourceProblems)
	if r.Problem != "" {
		problems = append(problems, r.Problem)
	}
	r.Problem = strings.Join(problems, ". And ")
	return r
}

// readConfigFiles merges the kubelet's file, its drop-ins and kubeadm's flags. If only the last two cannot be read,
// it returns both a configuration, marked with DropInsUnread or FlagsUnread, and the error.
func readConfigFiles(paths Paths) (*configFile, error) {
	var base configFile
	if paths.Config != NoPath {
		file, err := (&File[configFile]{Path: paths.Config, Open: OpenOnHost, Parse: parseConfigFile}).Read()
		if err != nil {
			return nil, err
		}
		base = file.withEvictionDefault()
	}
	merged, dropInsErr := paths.dropIns().applyTo(base)
	merged, flagsErr := merged.withKubeadmFlags(paths.kubeadmFlags(), OpenOnHost)
	return merged, errors.Join(dropInsErr, flagsErr)
}

func (p Paths) kubeadmFlags() string { return filepath.Join(p.Root, kubeadmFlagsName) }

// servingCertificates returns the certificates in each file that the kubelet may be serving from.
func servingCertificates(paths Paths, config *configFile) (found []*x509.Certificate) {
	for _, path := range certificatePaths(paths, config) {
		if chain, err := cert.CertsFromFile(path); err == nil {
			found = append(found, chain...)
		}
	}
	return found
}

func certificatePaths(paths Paths, config *configFile) []string {
	list := []string{
		filepath.Join(paths.Root, "pki", "kubelet.crt"),
		filepath.Join(paths.Root, "pki", "kubelet-server-current.pem"),
	}
	if config != nil && config.TLSCertFile != "" {
		path := config.TLSCertFile
		if !filepath.IsAbs(path) { // the kubelet resolves it against its configuration file
			path = filepath.Join(filepath.Dir(paths.Config), path)
		}
		list = append(list, path)
	}
	return list
}

// readRecordedConfig reads a capture's configuration: the answer of /configz, else the file. Our own
// captures have the drop-ins and flags merged into that file, but one made by hand may have them beside it.
func readRecordedConfig(capture fs.FS) ConfigReading {
	source := kubelet.FromConfigz
	configz := File[configFile]{Path: recorded(configzName), Open: capture.Open, Parse: parseRecordedConfigz}
	file, err := configz.Read()
	onDisk, diskErr := readRecordedFiles(capture)
	if errors.Is(err, fs.ErrNotExist) {
		source = kubelet.FromFile
		file, err = onDisk, diskErr
	}
	reading := ConfigReading{onDisk: atNextStart(onDisk, diskErr)}
	switch {
	case file == nil && errors.Is(err, fs.ErrNotExist):
		reading.sourceProblems = []string{"the capture has no " + recorded(configzName)}
	case err != nil:
		reading.sourceProblems = []string{err.Error()}
	}
	return reading.withFile(file, source)
}

func readRecordedFiles(capture fs.FS) (*configFile, error) {
	base, err := (&File[configFile]{Path: recorded(configName), Open: capture.Open, Parse: parseConfigFile}).Read()
	if err != nil {
		return nil, err
	}
	dir := dropInDir{path: recorded(configName + dropInSuffix), guessed: true}
	dir.files, err = fs.Sub(capture, dir.path)
	if err != nil {
		return nil, err
	}
	merged, dropInsErr := dir.applyTo(base.withEvictionDefault())
	merged, flagsErr := merged.withKubeadmFlags(recorded(kubeadmFlagsName), capture.Open)
	return merged, errors.Join(dropInsErr, flagsErr)
}
