package cgroup

import (
	"io"
	"io/fs"
	"path"
)

// maxFileBytes is room for memory.numa_stat on a machine with hundreds of NUMA nodes.
const maxFileBytes = 1 << 20

// tree reads below one directory.
type tree interface {
	// read returns a file's content, which is valid until the next call.
	read(name string) ([]byte, error)
	// children names a directory's subdirectories, sorted.
	children(name string) ([]string, error)
	// hasChildren reports whether a directory is known to have exactly that many subdirectories.
	hasChildren(name string, count int) bool
	close()
}

// portableTree works on any file system.
type portableTree struct {
	host fs.FS
	root string
}

func (t portableTree) read(name string) ([]byte, error) {
	file, err := t.host.Open(path.Join(t.root, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes))
}

func (t portableTree) children(name string) (names []string, _ error) {
	entries, err := fs.ReadDir(t.host, path.Join(t.root, name))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (portableTree) hasChildren(string, int) bool { return false }
func (portableTree) close()                       {}
