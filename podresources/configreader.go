package podresources

import (
	"context"
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/numascout/numascout/kubelet"
)

// ConfigReading is the kubelet's configuration, and how it was come by.
type ConfigReading struct {
	kubelet.ObservedConfig
	// Transient is set if /configz failed in a way that is likely to end within seconds.
	Transient bool
	file      *configFile
}

// ReadConfig asks /configz, and falls back on the kubelet's file. Without a cluster or a Node,
// it reads only the file.
func ReadConfig(ctx context.Context, paths Paths, cluster *rest.Config, node *Node) ConfigReading {
	file, fileErr := readConfigFile(paths)
	configzErr := errors.New("the Node's address is not known")
	if cluster != nil && node != nil {
		var live *configFile
		if live, configzErr = fetchConfigz(ctx, cluster, *node, servingCertificates(paths, file)); configzErr == nil {
			return ConfigReading{ObservedConfig: live.reading(kubelet.FromConfigz), file: live}
		}
	}
	reading := ConfigReading{Transient: errors.Is(configzErr, errUnreachable) || errors.Is(configzErr, errUnauthenticated), file: file}
	if fileErr == nil {
		reading.ObservedConfig = file.reading(kubelet.FromFile)
	} else {
		reading.Problem = fileErr.Error() + "; set --kubelet-config"
	}
	configz := "/configz: " + configzErr.Error()
	if reading.Problem != "" {
		configz += ". And " + reading.Problem
	}
	reading.Problem = configz
	return reading
}

func readConfigFile(paths Paths) (*configFile, error) {
	return (&File[configFile]{Path: paths.Config, Open: OpenOnHost, Parse: parseConfigFile}).Read()
}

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
	list := []string{filepath.Join(paths.Root, "pki", "kubelet.crt"), filepath.Join(paths.Root, "pki", "kubelet-server-current.pem")}
	if config != nil && config.TLSCertFile != "" {
		path := config.TLSCertFile
		if !filepath.IsAbs(path) { // the kubelet resolves it against its configuration file
			path = filepath.Join(filepath.Dir(paths.Config), path)
		}
		list = append(list, path)
	}
	return list
}

// readRecordedConfig reads a capture's configuration: the answer of /configz, else the file.
func readRecordedConfig(open func(string) (fs.File, error)) ConfigReading {
	source := kubelet.FromConfigz
	file, err := (&File[configFile]{Path: recorded(configzName), Open: open, Parse: parseConfigz}).Read()
	if errors.Is(err, fs.ErrNotExist) {
		source = kubelet.FromFile
		file, err = (&File[configFile]{Path: recorded(configName), Open: open, Parse: parseConfigFile}).Read()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return ConfigReading{ObservedConfig: kubelet.ObservedConfig{Problem: "the capture has no " + recorded(configzName)}}
	} else if err != nil {
		return ConfigReading{ObservedConfig: kubelet.ObservedConfig{Problem: err.Error()}}
	}
	return ConfigReading{ObservedConfig: file.reading(source), file: file}
}
