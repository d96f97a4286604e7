package podresources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// The pod has a pod-level assignment, whose entry a 1.37 kubelet writes only inside "data".
func TestCheckpointsOf137(t *testing.T) {
	const uid = "4df5c13c-3a13-48aa-b06e-550088470f68"
	step := filepath.Join(fixture.Unpack(t, fixture.Recording("steps-1.37.tar.xz")), "pod-managers", "1-mixed")
	cpuFile, memoryFile := fixture.Read(
		t,
		filepath.Join(step, CPUCheckpointName),
	), fixture.Read(
		t,
		filepath.Join(step, MemoryCheckpointName),
	)
	for name, files := range map[string][2][]byte{
		"as written": {cpuFile, memoryFile},
		"as copied":  {TrimCPUCheckpoint(cpuFile), TrimMemoryCheckpoint(memoryFile)},
	} {
		cpu, err := new(checkpointParser).parseCPU(files[0])
		fixture.Must(t, err)
		fixture.Expect(t, name+": the pod's CPUs", "4-7", cpu.Entries[uid][""].String())
		fixture.Expect(t, name+": a container's CPUs", "4-5", cpu.Entries[uid]["a"].String())

		memory, err := new(checkpointParser).parseMemory(files[1])
		fixture.Must(t, err)
		podLevel := kubelet.MemoryBlock{Resource: kubelet.Memory, Bytes: 400 << 20, NUMA: kubelet.NewIDSet(1)}
		fixture.Expect(t, name+": blocks", map[string][]kubelet.MemoryBlock{"": {podLevel}}, memory.Entries[uid])
	}
}

func TestBadCheckpointsAreToldApart(t *testing.T) {
	for content, absent := range map[string]bool{
		"":                   false,
		`{"policyName":"sta`: false,
		`{}`:                 false,
		`{"policyName":"static","defaultCpuSet":"0-999999999"}`: false,
		"absent": true,
	} {
		files := fstest.MapFS{"k/" + MemoryCheckpointName: {Data: []byte(`{"policyName":"None"}`)}}
		if !absent {
			files["k/"+CPUCheckpointName] = &fstest.MapFile{Data: []byte(content)}
		}
		got := NewCheckpointReader(Paths{Root: "k"}.WithDefaults(), files.Open).Read()
		if got.CPU != nil || got.Memory == nil || got.Devices == nil || got.Absent != absent ||
			!strings.Contains(got.Problem, CPUCheckpointName) {
			t.Errorf("%q gave %+v", content, got)
		}
	}
}

func TestUnchangedCheckpointsAreEqual(t *testing.T) {
	dir := fixture.Recording("devices", "2-allocated")
	reader := NewCheckpointReader(Paths{Root: dir, DevicePlugins: dir}, OpenOnHost)
	if first, second := reader.Read(), reader.Read(); first != second || first.Problem != "" {
		t.Errorf("%+v is not %+v", first, second)
	}
}

// FuzzCheckpoints also holds that trimming a file loses nothing that is read from it.
func FuzzCheckpoints(f *testing.F) {
	for _, name := range []string{CPUCheckpointName, MemoryCheckpointName, DeviceCheckpointName} {
		f.Add(fixture.Read(f, fixture.Recording("devices", "2-allocated", name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkTrim(t, data, new(checkpointParser).parseCPU, TrimCPUCheckpoint)
		checkTrim(t, data, new(checkpointParser).parseMemory, TrimMemoryCheckpoint)
		checkTrim(t, data, parseDeviceCheckpoint, TrimDeviceCheckpoint)
	})
}

func checkTrim[T any](t *testing.T, data []byte, parse func([]byte) (*T, error), trim func([]byte) []byte) {
	t.Helper()
	whole, err := parse(data)
	trimmed, trimmedErr := parse(trim(data))
	fixture.Expect(t, "parses", err == nil, trimmedErr == nil)
	if err == nil {
		fixture.Expect(t, "content", string(plainjson.Encode(whole)), string(plainjson.Encode(trimmed)))
	}
}

func TestEveryStepSurvivesExport(t *testing.T) {
	for _, step := range fixture.Steps(t) {
		root := t.TempDir()
		fixture.Must(t, os.Symlink(fixture.Recording(step), filepath.Join(root, recordingDir)))
		before, err := ReadRecording(os.DirFS(root))
		fixture.Must(t, err)
		files, err := before.Export()
		fixture.Must(t, err)
		exported := fstest.MapFS{}
		for name, data := range files {
			exported[name] = &fstest.MapFile{Data: data}
		}
		after, err := ReadRecording(exported)
		fixture.Must(t, err)
		fixture.Expect(t, step+": pods", before.Pods, after.Pods)
		fixture.Expect(t, step+": answers", before.Answers(), after.Answers())
		fixture.Expect(t, step+": configuration", before.Config.ObservedConfig, after.Config.ObservedConfig)
		fixture.Expect(
			t,
			step+": checkpoints",
			string(plainjson.Encode(before.Checkpoints)),
			string(plainjson.Encode(after.Checkpoints)),
		)
	}
}
