package podresources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestCheckpointsOf137(t *testing.T) {
	cpu, err := parseCPUCheckpoint([]byte(`{"policyName":"static","defaultCpuSet":"0-1","entries":{"u":{"app":"2-3"}},
		"podEntries":{"u":{"cpuSet":"2-5"}},"checksum":0,"data":"{\"policyName\":\"static\"}","dataChecksum":7}`))
	fixture.Must(t, err)
	fixture.Expect(t, "CPUs", "2-3", cpu.Entries["u"]["app"].String())

	memory, err := parseMemoryCheckpoint([]byte(`{"policyName":"Static","entries":{"u":{"app":[{"numaAffinity":[0],"type":"memory","size":1}]}},
		"podEntries":{"u":{"memoryBlocks":[{"numaAffinity":[0],"type":"memory","size":3}]}},"data":"{}"}`))
	fixture.Must(t, err)
	fixture.Expect(t, "blocks", map[string][]kubelet.MemoryBlock{"": {{Resource: kubelet.Memory, Bytes: 3, NUMA: kubelet.NewIDSet(0)}}}, memory.Entries["u"])
}

func TestBadCheckpointsAreToldApart(t *testing.T) {
	for content, absent := range map[string]bool{"": false, `{"policyName":"sta`: false, `{}`: false, `{"policyName":"static","defaultCpuSet":"0-999999999"}`: false, "absent": true} {
		files := fstest.MapFS{"k/" + MemoryCheckpointName: {Data: []byte(`{"policyName":"None"}`)}}
		if !absent {
			files["k/"+CPUCheckpointName] = &fstest.MapFile{Data: []byte(content)}
		}
		got := NewCheckpointReader(Paths{Root: "k"}.WithDefaults(), files.Open).Read()
		if got.CPU != nil || got.Memory == nil || got.Devices == nil || got.Absent != absent || !strings.Contains(got.Problem, CPUCheckpointName) {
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
		checkTrim(t, data, parseCPUCheckpoint, TrimCPUCheckpoint)
		checkTrim(t, data, parseMemoryCheckpoint, TrimMemoryCheckpoint)
		checkTrim(t, data, parseDeviceCheckpoint, TrimDeviceCheckpoint)
	})
}

func checkTrim[T any](t *testing.T, data []byte, parse func([]byte) (*T, error), trim func([]byte) []byte) {
	t.Helper()
	whole, err := parse(data)
	trimmed, trimmedErr := parse(trim(data))
	if fixture.Expect(t, "parses", err == nil, trimmedErr == nil); err == nil {
		fixture.Expect(t, "content", string(kubelet.JSON(whole)), string(kubelet.JSON(trimmed)))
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
		fixture.Expect(t, step+": checkpoints", string(kubelet.JSON(before.Checkpoints)), string(kubelet.JSON(after.Checkpoints)))
	}
}
