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

	content, scratch bytes.Buffer
	value            *T
	err              error
}

// ErrUnparsed marks a file that could be read but not understood.
var ErrUnparsed = errors.New("does not parse")

// Read returns the same pointer for as long as the content is the same.
func (f *File[T]) Read() (*T, error) {
	if err := f.fill(); err != nil {
		f.value, f.err = nil, nil
		return nil, err
	}
	if f.value == nil && f.err == nil || !bytes.Equal(f.scratch.Bytes(), f.content.Bytes()) {
		f.content, f.scratch = f.scratch, f.content
		if f.value, f.err = f.Parse(f.content.Bytes()); f.err != nil {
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
