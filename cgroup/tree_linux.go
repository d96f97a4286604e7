package cgroup

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// directTree reads a file in three system calls, relative to an open directory. Package os takes
// about ten, because it offers each file to the poller, and that would be most of an idle agent's work.
type directTree struct {
	portableTree
	dir    *os.File
	fd     int
	buffer []byte
}

func openTree(host fs.FS, root string) tree {
	portable := portableTree{host, root}
	file, err := host.Open(root)
	if err != nil {
		return portable // it will report the same error when it is used
	}
	if dir, isReal := file.(*os.File); isReal {
		return &directTree{portable, dir, int(dir.Fd()), make([]byte, 4096)}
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
	// The kernel produces a cgroup file in one piece, so a read that does not fill the buffer is the last.
	for size := 0; size < maxFileBytes; {
		count, err := unix.Read(fd, t.buffer[size:])
		if err != nil {
			return nil, err
		}
		size += count
		if size < len(t.buffer) {
			return t.buffer[:size], nil
		}
		t.buffer = slices.Grow(t.buffer, size)[:2*size]
	}
	return nil, unix.EFBIG
}

// hasChildren goes by the link count, which is two more than the number of subdirectories.
// A file system that does not count them reports 1, which never matches.
func (t *directTree) hasChildren(name string, count int) bool {
	var stat unix.Stat_t
	return unix.Fstatat(t.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && int(stat.Nlink) == count+2
}

func (t *directTree) close() { t.dir.Close() }
