package corpus_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func auditCapture(t *testing.T, root string) kubelet.Node {
	report, err := capture.Replay(os.DirFS(root), time.Now())
	fixture.Must(t, err)
	return report.Node
}

func alarms(node kubelet.Node) (kinds []kubelet.FindingKind) {
	for _, finding := range node.Findings {
		if finding.Severity != kubelet.SeverityNote {
			kinds = append(kinds, finding.Kind)
		}
	}
	return kinds
}

func TestNoRecordedStepRaisesAnAlarm(t *testing.T) {
	root := fixture.Machine(t)
	leftBehind := []string{"init/2-init-done", "init/3-sidecar", "init/4-leftover-refused"}
	for _, step := range fixture.Steps(t) {
		fixture.SetKubelet(t, root, fixture.Recording(step))
		result := auditCapture(t, root)
		stranded := slices.ContainsFunc(result.Findings, func(f kubelet.Finding) bool { return f.Kind == kubelet.Stranded })
		if alarms(result) != nil || result.Condition(kubelet.PinningEnforced).Status != kubelet.True ||
			stranded != slices.Contains(leftBehind, step) {
			t.Errorf("%s: %+v", step, result.Findings)
		}
	}
}

func TestFaultsPlantedInRecordedCgroups(t *testing.T) {
	root := fixture.Machine(t)
	const farPages = "N0=0 N1=0 N2=0 N3=104857600"
	for _, c := range []struct {
		file, content string
		want          []kubelet.FindingKind
	}{
		{"cpuset.cpus.effective", "0-15", []kubelet.FindingKind{kubelet.CPUDrift}},
		{"cpuset.mems.effective", "0-3", []kubelet.FindingKind{kubelet.MemoryDrift}},
		{"memory.numa_stat", "anon " + farPages, []kubelet.FindingKind{kubelet.RemoteMemory}},
		{"memory.numa_stat", "anon N0=4096\nfile " + farPages, nil}, // shared libraries
	} {
		fixture.SetKubelet(t, root, fixture.Recording("qos/2-integer"))
		files, err := filepath.Glob(filepath.Join(root, "sys/fs/cgroup/kubepods/pod*/*", c.file))
		fixture.Must(t, err)
		for _, file := range files {
			fixture.Write(t, file, fmt.Appendln(nil, c.content))
		}
		if got := alarms(auditCapture(t, root)); !slices.Equal(got, c.want) || len(files) == 0 {
			t.Errorf("%q in %d files %s: got %v, want %v", c.content, len(files), c.file, got, c.want)
		}
	}
}
