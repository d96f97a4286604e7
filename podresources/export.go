package podresources

import (
	"encoding/pem"
	"errors"
	"io/fs"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// All that leaves the kubelet's files, for a capture or the mirror, is decoded into our own types
// and encoded again. What those types have no field for is thus never passed on.

// unparsed stands in for a file that does not parse, whose content cannot be vetted.
const unparsed = "the kubelet's file did not parse\n"

// trim returns data with only the fields of T.
func trim[T any](data []byte, decode func([]byte) (*T, error)) []byte {
	value, err := decode(data)
	if err != nil {
		return []byte(unparsed)
	}
	return plainjson.Encode(value)
}

// TrimCPUCheckpoint returns the part of the file that numascout reads.
func TrimCPUCheckpoint(data []byte) []byte {
	return trim(data, decodeManagerState[cpuFile[kubelet.Entries[kubelet.IDSet]]])
}

// TrimMemoryCheckpoint returns the part of the file that numascout reads.
func TrimMemoryCheckpoint(data []byte) []byte {
	return trim(data, decodeManagerState[memoryFile[kubelet.Entries[[]memoryFileBlock]]])
}

// TrimDeviceCheckpoint returns the file without the plugins' allocation responses.
func TrimDeviceCheckpoint(data []byte) []byte { return trim(data, parseJSON[deviceFile]) }

// TrimmedConfig merges the kubelet's configuration file and drop-ins, and returns the fields that
// numascout reads, less the path of the certificate. It can return both content and an error: the
// content then tells its reader that the configuration is not known.
func TrimmedConfig(paths Paths) ([]byte, error) {
	file, err := readConfigFiles(paths)
	switch {
	case file != nil:
		return plainjson.Encode(file.withoutPaths()), err
	case errors.Is(err, ErrUnparsed):
		return []byte(unparsed), err
	default:
		return nil, err
	}
}

func (f configFile) withoutPaths() *configFile {
	f.TLSCertFile = ""
	return &f
}

// ServingCertificates returns, as PEM, each certificate that the kubelet may be serving. Its key,
// which can share a file with one, is left behind.
func ServingCertificates(paths Paths) (encoded []byte, err error) {
	config, _ := readConfigFiles(paths) // without it, the usual places remain
	for _, certificate := range servingCertificates(paths, config) {
		block := &pem.Block{Type: cert.CertificateBlockType, Bytes: certificate.Raw}
		encoded = append(encoded, pem.EncodeToMemory(block)...)
	}
	if encoded == nil {
		return nil, fs.ErrNotExist
	}
	return encoded, nil
}

// CertificatePaths returns the files that ServingCertificates reads.
func CertificatePaths(paths Paths) []string {
	config, _ := readConfigFiles(paths)
	return certificatePaths(paths, config)
}

// Export returns the files of a capture's kubelet directory, which ReadRecording reads back.
func (r Recording) Export() (map[string][]byte, error) {
	files := map[string][]byte{}
	add := func(name string, content []byte, trim func([]byte) []byte) {
		if content != nil {
			files[recorded(name)] = trim(content)
		}
	}
	add(CPUCheckpointName, r.Contents.cpu, TrimCPUCheckpoint)
	add(MemoryCheckpointName, r.Contents.memory, TrimMemoryCheckpoint)
	add(DeviceCheckpointName, r.Contents.devices, TrimDeviceCheckpoint)
	if file := r.Config.file; file != nil && r.Config.Source == kubelet.FromConfigz {
		files[recorded(configzName)] = plainjson.Encode(configzReply{file.withoutPaths()})
	}
	if file := r.Config.onDisk; file != nil {
		files[recorded(configName)] = plainjson.Encode(file.withoutPaths())
	}
	if r.Node != nil {
		node := corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
		node.Name = r.Node.Name
		node.Status.NodeInfo.KubeletVersion = r.Node.KubeletVersion
		files[recorded(nodeName)] = plainjson.Encode(node)
	}
	if r.Pods != nil {
		files[recorded(trimmedPodsName)] = plainjson.Encode(r.Pods)
	}
	var listErr, allocatableErr error
	if r.List != nil && r.Allocatable != nil {
		files[recorded(listName)], listErr = protojson.Marshal(r.List)
		files[recorded(allocatableName)], allocatableErr = protojson.Marshal(r.Allocatable)
	}
	return files, errors.Join(listErr, allocatableErr)
}
