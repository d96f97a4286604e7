package cgroup

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// directTree reads a file in three system calls, from an open folder. Package os takes about ten,
// as it offers each file to the poller, and that would be most of an idle agent's work.
type directTree struct {
	portableTree
	folder *os.File
	fd     int
	buffer []byte
}

func openTree(host fs.FS, root string) tree {
	portable := portableTree{host, root}
	file, err := host.Open(root)
	if err != nil {
		return portable // which meets the same error when it is used
	}
	if folder, isReal := file.(*os.File); isReal {
		return &directTree{portable, folder, int(folder.Fd()), make([]byte, 4096)}
	}
	file.Close()
	return portable
}

func (t *directTree) read(name string) ([]byte, error) {
	fd, err := unix.Openat(t.fd, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// A cgroup file is made in one piece, so a read that leaves room has all of it.
	for size := 0; size < maxFileBytes; {
		count, err := unix.Read(fd, t.buffer[size:])
		if err != nil {
			return nil, err
		}
		if size += count; size < len(t.buffer) {
			return t.buffer[:size], nil
		}
		t.buffer = slices.Grow(t.buffer, size)[:2*size]
	}
	return nil, unix.EFBIG
}

// hasChildren goes by the link count, which is two more than the subfolders. A file system that
// does not count them says 1.
func (t *directTree) hasChildren(name string, count int) bool {
	var stat unix.Stat_t
	return unix.Fstatat(t.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && int(stat.Nlink) == count+2
}

func (t *directTree) close() { t.folder.Close() }
