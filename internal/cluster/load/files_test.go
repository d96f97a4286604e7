package load_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/internal/workload"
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
	for _, fit := range f.Room(synthetic.Workload("cpu=3 memory=64Mi")).Nodes {
		replicas += fit.Replicas
	}
	var pods []*cluster.Pod
	for pod := range f.Source.Pods {
		pods = append(pods, pod)
	}
	if said := explain(f, pods...); replicas != 12 || len(f.Quotas) != 1 || len(said) != 1 || said[0].Basis != why.BasisRecord {
		t.Errorf("got %d replicas, quotas %v and explanations %+v", replicas, f.Quotas, said)
	}
}

func explain(c *planner.Cluster, pods ...*cluster.Pod) []why.Explanation {
	hasNoWorkload := func(_, _ string) (*workload.Workload, error) { return nil, errors.New("a snapshot has no workloads") }
	return why.Ask(c, why.Question{Pods: pods, IsNamed: true, ReadWorkload: hasNoWorkload}).Explanations
}

func TestSavingKeepsEverythingAndLeavesOneFile(t *testing.T) {
	f, err := readSnapshotText(firstSnapshot(t))
	fixture.Must(t, err)
	path := filepath.Join(t.TempDir(), "s.json")
	fixture.Write(t, path, []byte("old"))
	hash, err := snapshot.Save(t.Context(), path, f.Source)
	fixture.Must(t, err)
	again, err := readSnapshotText(string(fixture.Read(t, path)))
	fixture.Must(t, err)
	if got := snapshot.Hashes(again.Source).Hash; got != hash {
		t.Errorf("the hash went from %s to %s", hash, got)
	}
	if _, err := snapshot.Save(t.Context(), filepath.Dir(path), f.Source); err == nil {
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
		"test.yaml: it is a snapshot of version 4": `{"apiVersion": "numascout.dev/v2", "kind": "Snapshot", "nodes": {}, "version": 4}`,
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
		top.ByNode(read, w)
		for pod := range read.Source.Pods {
			explain(read, pod)
		}
		var saved strings.Builder
		_, err = snapshot.Write(&saved, read.Source)
		fixture.Must(t, err)
		_, err = readSnapshotText(saved.String())
		fixture.Must(t, err)
	})
}

func readSnapshotText(content string) (*planner.Cluster, error) {
	read, err := load.Files(load.Everything(), documents.Input{Name: "test.yaml", Reader: strings.NewReader(content)})
	if err != nil {
		return nil, err
	}
	return planner.New(read, read.Objects), nil
}
