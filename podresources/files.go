package podresources

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/numascout/numascout/topology/model"
)

// The names of the kubelet's files, in its own directories and in a capture.
const (
	CPUCheckpointName    = "cpu_manager_state"
	MemoryCheckpointName = "memory_manager_state"
	DeviceCheckpointName = "kubelet_internal_checkpoint"
)

// SignalNames returns the files in the kubelet's root whose content is of no use, but which it
// writes right after an admission and right before a pod leaves List.
func SignalNames() []string { return []string{"allocated_pods_state", "dra_manager_state"} }

// MaxFileBytes bounds any one of the kubelet's files. 1,100 pods make a checkpoint of 0.2 MiB.
const MaxFileBytes = 64 << 20

// Paths says where the kubelet keeps its files.
type Paths struct {
	Root string
	// DevicePlugins does not follow a changed Root on most distributions.
	DevicePlugins string
	Config        string
}

// WithDefaults fills in what is empty with the places below Root.
func (p Paths) WithDefaults() Paths {
	p.DevicePlugins = cmp.Or(p.DevicePlugins, filepath.Join(p.Root, "device-plugins"))
	p.Config = cmp.Or(p.Config, filepath.Join(p.Root, "config.yaml"))
	return p
}

// File is one of the kubelet's files. It is parsed only when its bytes have changed.
type File[T any] struct {
	Path  string
	Open  func(path string) (fs.File, error)
	Parse func([]byte) (*T, error)

	scratch bytes.Buffer
	content []byte // never changed, so that it can be shared
	value   *T
	err     error
}

// ErrUnparsed marks a file that could be read but not understood.
var ErrUnparsed = errors.New("does not parse")

// Read returns the same pointer for as long as the content is the same.
func (f *File[T]) Read() (*T, error) {
	if err := f.fill(); err != nil {
		f.content, f.value, f.err = nil, nil, nil
		return nil, err
	}
	if f.value == nil && f.err == nil || !bytes.Equal(f.scratch.Bytes(), f.content) {
		f.content = bytes.Clone(f.scratch.Bytes())
		if f.value, f.err = f.Parse(f.content); f.err != nil {
			f.value, f.err = nil, fmt.Errorf("%s %w: %.200s", f.Path, ErrUnparsed, f.err.Error())
		}
	}
	return f.value, f.err
}

func (f *File[T]) fill() error {
	file, err := f.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	f.scratch.Reset()
	if _, err := f.scratch.ReadFrom(io.LimitReader(file, MaxFileBytes+1)); err != nil {
		return err
	}
	if f.scratch.Len() > MaxFileBytes {
		f.scratch = bytes.Buffer{}
		return fmt.Errorf("%s is over %d MiB", f.Path, MaxFileBytes>>20)
	}
	return nil
}

// OpenOnHost opens a file by its path on this machine.
func OpenOnHost(path string) (fs.File, error) { return os.Open(path) }

// CheckpointReader reads the three checkpoints. It is for one goroutine.
type CheckpointReader struct {
	cpu       File[model.CPUCheckpoint]
	memory    File[model.MemoryCheckpoint]
	devices   File[model.DeviceCheckpoint]
	noDevices *model.DeviceCheckpoint
}

// NewCheckpointReader returns a reader that opens the files under paths with open.
func NewCheckpointReader(paths Paths, open func(string) (fs.File, error)) *CheckpointReader {
	return &CheckpointReader{
		cpu:       File[model.CPUCheckpoint]{Path: filepath.Join(paths.Root, CPUCheckpointName), Open: open, Parse: parseCPUCheckpoint},
		memory:    File[model.MemoryCheckpoint]{Path: filepath.Join(paths.Root, MemoryCheckpointName), Open: open, Parse: parseMemoryCheckpoint},
		devices:   File[model.DeviceCheckpoint]{Path: filepath.Join(paths.DevicePlugins, DeviceCheckpointName), Open: open, Parse: parseDeviceCheckpoint},
		noDevices: &model.DeviceCheckpoint{},
	}
}

// Contents returns the bytes behind the last Read.
func (r *CheckpointReader) Contents() CheckpointContents {
	return CheckpointContents{r.cpu.content, r.memory.content, r.devices.content}
}

// CheckpointContents is the files as they are on disk. One that could not be read is nil.
type CheckpointContents struct{ cpu, memory, devices []byte }

// Read returns a value that is == to the last one if no file has changed.
func (r *CheckpointReader) Read() (checkpoints model.Checkpoints) {
	var cpuErr, memoryErr, deviceErr error
	checkpoints.CPU, cpuErr = r.cpu.Read()
	checkpoints.Memory, memoryErr = r.memory.Read()
	if checkpoints.Devices, deviceErr = r.devices.Read(); errors.Is(deviceErr, fs.ErrNotExist) {
		checkpoints.Devices, deviceErr = r.noDevices, nil // no device was ever held
	}
	for _, err := range []error{cpuErr, memoryErr} {
		checkpoints.Absent = checkpoints.Absent || err != nil && !errors.Is(err, ErrUnparsed)
	}
	switch err := cmp.Or(cpuErr, memoryErr, deviceErr); {
	case errors.Is(err, ErrUnparsed):
		checkpoints.Problem = err.Error() + "; if this kubelet is newer than numascout, upgrade numascout"
	case err != nil:
		checkpoints.Problem = err.Error() + "; set --kubelet-root (the chart's kubeletRoot), and run as uid 0"
	}
	return checkpoints
}
