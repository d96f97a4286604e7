package podresources

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/numascout/numascout/kubelet"
)

// CheckpointReader reads the three checkpoints. It is for one goroutine.
type CheckpointReader struct {
	cpu       File[kubelet.CPUCheckpoint]
	memory    File[kubelet.MemoryCheckpoint]
	devices   File[kubelet.DeviceCheckpoint]
	noDevices *kubelet.DeviceCheckpoint
}

// NewCheckpointReader returns a reader that opens the files under paths with open.
func NewCheckpointReader(paths Paths, open func(string) (fs.File, error)) *CheckpointReader {
	parser := &checkpointParser{}
	return &CheckpointReader{
		cpu: File[kubelet.CPUCheckpoint]{
			Path:  filepath.Join(paths.Root, CPUCheckpointName),
			Open:  open,
			Parse: parser.parseCPU,
		},
		memory: File[kubelet.MemoryCheckpoint]{
			Path:  filepath.Join(paths.Root, MemoryCheckpointName),
			Open:  open,
			Parse: parser.parseMemory,
		},
		devices: File[kubelet.DeviceCheckpoint]{
			Path:  filepath.Join(paths.DevicePlugins, DeviceCheckpointName),
			Open:  open,
			Parse: parseDeviceCheckpoint,
		},
		noDevices: &kubelet.DeviceCheckpoint{},
	}
}

// Contents returns the bytes behind the last Read.
func (r *CheckpointReader) Contents() CheckpointContents {
	return CheckpointContents{r.cpu.content, r.memory.content, r.devices.content}
}

// CheckpointContents is the files as they are on disk. One that could not be read is nil.
type CheckpointContents struct{ cpu, memory, devices []byte }

// Read returns a value that is == to the last one if no file has changed.
func (r *CheckpointReader) Read() (checkpoints kubelet.Checkpoints) {
	var cpuErr, memoryErr, deviceErr error
	checkpoints.CPU, cpuErr = r.cpu.Read()
	checkpoints.Memory, memoryErr = r.memory.Read()
	checkpoints.Devices, deviceErr = r.ReadDevices()
	checkpoints.NoMemoryFile = errors.Is(memoryErr, fs.ErrNotExist)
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

// ReadDevices reads the device manager's checkpoint alone.
func (r *CheckpointReader) ReadDevices() (*kubelet.DeviceCheckpoint, error) {
	checkpoint, err := r.devices.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return r.noDevices, nil // no device was ever held
	}
	return checkpoint, err
}
