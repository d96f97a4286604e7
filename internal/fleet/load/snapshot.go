package load

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/fleet"
)

// SnapshotVersion rises when an older reader would draw a wrong conclusion from a snapshot.
const SnapshotVersion = 2

const (
	snapshotGroup = "numascout.dev"
	snapshotKind  = "Snapshot"
)

type snapshotHeader struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Version    int       `json:"version"`
	Taken      time.Time `json:"taken"`
	Hash       string    `json:"hash"`
}

type snapshotNode struct {
	Hash string `json:"hash"`
	*fleet.Node
}

// WriteSnapshot writes one JSON object with a line for each node, and returns its hash.
func WriteSnapshot(w io.Writer, f *fleet.Fleet, taken time.Time) (hash string, err error) {
	hash, ofNodes := f.Hashes()
	rest := *f
	rest.Nodes = nil
	head, err := json.Marshal(struct {
		snapshotHeader
		*fleet.Fleet
	}{snapshotHeader{snapshotGroup + "/v1alpha1", snapshotKind, SnapshotVersion, taken.UTC().Truncate(time.Second), hash}, &rest})
	if err != nil {
		return "", err
	}
	// The writer keeps its first error for Flush.
	buffered := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprintf(buffered, `%s,"nodes":[`, head[:len(head)-1])
	for i, node := range f.Nodes {
		line, err := json.Marshal(snapshotNode{ofNodes[i], node})
		if err != nil {
			return "", err
		}
		if i > 0 {
			fmt.Fprint(buffered, ",")
		}
		fmt.Fprintf(buffered, "\n%s", line)
	}
	fmt.Fprint(buffered, "\n]}\n")
	return hash, buffered.Flush()
}

// SaveSnapshot replaces the file by rename, so that it is never seen half written.
func SaveSnapshot(path string, f *fleet.Fleet, taken time.Time) (hash string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("writing %s: it is not a regular file: name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(file.Name())
	hash, err = WriteSnapshot(file, f, taken)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	return hash, nil
}

func addSnapshot(builder *fleet.Builder, raw json.RawMessage) error {
	var body struct {
		Version  int               `json:"version"`
		Missing  json.RawMessage   `json:"missing,omitempty"`
		Quotas   json.RawMessage   `json:"quotas,omitempty"`
		Classes  json.RawMessage   `json:"priorityClasses,omitempty"`
		Runtimes json.RawMessage   `json:"runtimeClasses,omitempty"`
		Devices  json.RawMessage   `json:"deviceClasses,omitempty"`
		Pods     json.RawMessage   `json:"unplacedPods,omitempty"`
		Nodes    []json.RawMessage `json:"nodes,omitempty"`
	}
	// A newer version may have another shape, so that is said first.
	switch err := json.Unmarshal(raw, &body); {
	case body.Version > SnapshotVersion:
		return fmt.Errorf("it is a snapshot of version %d, and this program reads up to %d: upgrade kubectl-numa", body.Version, SnapshotVersion)
	case err != nil:
		return fmt.Errorf("the snapshot is damaged: %w", err)
	case body.Version < 1 || body.Nodes == nil:
		return errors.New("the snapshot is truncated or damaged: it has no version or no nodes")
	}
	nodes := body.Nodes
	body.Nodes = nil
	rest, err := json.Marshal(body)
	if err != nil {
		return err
	}
	var f fleet.Fleet
	if err := quantity.Unmarshal(rest, &f); err != nil {
		return fmt.Errorf("the snapshot is damaged: %w", err)
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, line := range nodes {
		node := &fleet.Node{}
		f.Nodes = append(f.Nodes, node)
		workers.Go(func() error {
			if err := quantity.Unmarshal(line, node); err != nil {
				return fmt.Errorf("the snapshot is damaged at node %d: %w", i+1, err)
			} else if node.Name == "" {
				return fmt.Errorf("the snapshot is damaged: node %d has no name", i+1)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	builder.AddFleet(&f)
	return nil
}
