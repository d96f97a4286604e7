package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/advice"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// firstSnapshot is never written again: every later release must open it.
func firstSnapshot(tb testing.TB) string {
	return string(fixture.Read(tb, "testdata/snapshot-v1.json"))
}

func TestTheFirstVersionStillOpens(t *testing.T) {
	f, err := readSnapshotText(firstSnapshot(t))
	fixture.Must(t, err)
	replicas := 0
	for _, fit := range f.Fit(synthetic.Workload("cpu=3 memory=64Mi")) {
		replicas += fit.Replicas
	}
	var pods []*fleet.Pod
	for pod := range f.Pods {
		pods = append(pods, pod)
	}
	if why := advice.Why(f, pods); replicas != 12 || len(f.Quotas) != 1 || len(why) != 1 || why[0].Basis != fleet.BasisRecord {
		t.Errorf("got %d replicas, quotas %v and explanations %+v", replicas, f.Quotas, why)
	}
}

func TestSavingKeepsEverythingAndLeavesOneFile(t *testing.T) {
	f, err := readSnapshotText(firstSnapshot(t))
	fixture.Must(t, err)
	path := filepath.Join(t.TempDir(), "s.json")
	fixture.Write(t, path, []byte("old"))
	hash, err := SaveSnapshot(t.Context(), path, f)
	fixture.Must(t, err)
	again, err := readSnapshotText(string(fixture.Read(t, path)))
	fixture.Must(t, err)
	if got, _ := again.Hashes(); got != hash {
		t.Errorf("the hash went from %s to %s", hash, got)
	}
	if _, err := SaveSnapshot(t.Context(), filepath.Dir(path), f); err == nil {
		t.Error("it replaced a directory")
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the directory has %v", entries)
	}
}

func TestATruncatedSnapshotIsRefusedWhereverItIsCut(t *testing.T) {
	whole := strings.TrimSpace(firstSnapshot(t))
	for length := len(whole) - 1; length > 0; length -= 1 + length/20 {
		if _, err := readSnapshotText(whole[:length]); err == nil || !strings.Contains(err.Error(), "test.yaml: it is truncated") {
			t.Fatalf("at %d bytes: %v", length, err)
		}
	}
}

func TestOtherSnapshotsAreRefusedByName(t *testing.T) {
	for want, content := range map[string]string{
		"test.yaml: it is a snapshot of version 3": `{"apiVersion": "numascout.dev/v2", "kind": "Snapshot", "nodes": {}, "version": 3}`,
		"test.yaml: the snapshot is damaged":       strings.Replace(firstSnapshot(t), `"cpu":"14"`, `"cpu":"many"`, 1),
		"its nodes are not a list":                 `{"apiVersion": "numascout.dev/v1alpha1", "kind": "Snapshot", "version": 2, "nodes": {}}`,
		"test.yaml: it is empty":                   "",
	} {
		if _, err := readSnapshotText(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzFiles holds that whatever is read can be asked about, saved and read again.
func FuzzFiles(f *testing.F) {
	lines := strings.Split(firstSnapshot(f), "\n")
	f.Add(lines[0] + strings.TrimSuffix(lines[1], ",") + "]}")
	f.Add("kind: Node\nmetadata: {name: a}\n---\nkind: Pod\nmetadata: {name: b}\n")
	w := synthetic.Workload("cpu=2 memory=64Mi")
	f.Fuzz(func(t *testing.T, content string) {
		read, err := readSnapshotText(content)
		if err != nil {
			return
		}
		read.Top(&w)
		for pod := range read.Pods {
			advice.Why(read, []*fleet.Pod{pod})
		}
		var saved strings.Builder
		_, err = WriteSnapshot(&saved, read)
		fixture.Must(t, err)
		_, err = readSnapshotText(saved.String())
		fixture.Must(t, err)
	})
}

func readSnapshotText(content string) (*fleet.Fleet, error) {
	return Files(Query{Templates: true}, text(content))
}
