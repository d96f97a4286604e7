package snapshot

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/plainjson"
)

// Write writes one JSON object with a line for each node, and returns its hash.
func Write(w io.Writer, c *cluster.Cluster) (hash string, err error) {
	lines := make([][]byte, len(c.Nodes))
	digests := encode(c, func(node int, text []byte) { lines[node] = text })
	head := plainjson.Encode(header{Group + "/v1alpha1", Kind, Version, digests.taken, digests.Hash})
	// The writer keeps its first error for Flush.
	buffered := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprintf(buffered, "{%s,", membersOf(head))
	if members := membersOf(digests.body); len(members) > 0 {
		fmt.Fprintf(buffered, "%s,", members)
	}
	fmt.Fprint(buffered, `"nodes":[`)
	for i, node := range c.Nodes {
		if i > 0 {
			fmt.Fprint(buffered, ",")
		}
		fmt.Fprintf(buffered, "\n{\"hash\":%q,%s}", digests.Nodes[node.Name], membersOf(lines[i]))
	}
	fmt.Fprint(buffered, "\n]}\n")
	return digests.Hash, buffered.Flush()
}

// membersOf returns a JSON object without its braces.
func membersOf(object []byte) []byte { return object[1 : len(object)-1] }

// Save replaces the file by rename, so that it is never seen half written. If the context
// ends first, it leaves the file as it was.
func Save(ctx context.Context, path string, c *cluster.Cluster) (hash string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("writing %s: it is not a regular file: name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		// The error would name the temporary file, of which the user has never heard.
		return "", fmt.Errorf("writing %s: no file can be created in %s: %w", path, filepath.Dir(path), cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(file.Name())
	hash, err = Write(file, c)
	err = errors.Join(err, file.Sync(), file.Close())
	if ctx.Err() != nil {
		return "", fmt.Errorf("writing %s: interrupted, so nothing was saved", path)
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	return hash, nil
}
