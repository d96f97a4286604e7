package capture

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

const (
	// maxPathBytes bounds an entry's name and a link's target.
	maxPathBytes  = 1024
	tempDirRemedy = "set TMPDIR to a writable directory with room to unpack the archive"
)

type limits struct {
	bytes     int64
	fileBytes int64
	entries   int
}

// unpacker writes an archive's entries below a root, which no name or link can lead out of.
// Owners, modes and times in the archive are ignored.
type unpacker struct {
	root   *os.Root
	limits limits
	// dirs has the directories made so far.
	dirs    map[string]bool
	bytes   int64
	entries int
	// parent is the directory of the last file, which is parentName. os.Root opens each directory on the way
	// to a name, and an archive's files come directory by directory.
	parent     *os.Root
	parentName string
}

// unpack writes a .tar.gz into an empty directory.
func unpack(compressed io.Reader, dir string, limits limits) error {
	plain, err := gzip.NewReader(compressed)
	if err != nil {
		return errors.New("it is not a .tar.gz: " + remedy)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, limits: limits, dirs: map[string]bool{".": true}}
	defer u.closeParent()
	// The stream is limited as well as the files, because tar reads extended headers without showing them.
	stream := &io.LimitedReader{R: plain, N: limits.bytes + 1}
	err = u.addAll(stream)
	if stream.N == 0 {
		return u.tooLarge()
	}
	return err
}

func (u *unpacker) addAll(stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged(err)
		}
		if err := u.add(header, archive); err != nil {
			return err
		}
		u.entries++
		if u.entries > u.limits.entries {
			return fmt.Errorf("it has more than the limit of %d entries: %s", u.limits.entries, remedy)
		}
	}
	// gzip checks its checksum only at the very end of the stream.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return damaged(err)
	}
	return nil
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	switch {
	case len(name) > maxPathBytes || len(header.Linkname) > maxPathBytes:
		return badEntry(name, fmt.Sprintf("has a path longer than the limit of %d bytes", maxPathBytes))
	case !fs.ValidPath(name):
		return badEntry(name, "is not a path inside the archive")
	case header.Typeflag == tar.TypeLink && path.Clean(header.Linkname) == name:
		return nil // this is how GNU tar stores a file that it was given twice
	}
	if err := u.makeParents(name); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeDir {
		return u.makeDir(name)
	}
	if u.dirs[name] {
		return badEntry(name, "is both a directory and a file")
	}
	if err := u.openParent(name); err != nil {
		return unpackError(name, err)
	}
	base := path.Base(name)
	// A later entry replaces an earlier one of the same name. If this fails, so does the next step.
	_ = u.parent.Remove(base)

	switch header.Typeflag {
	case tar.TypeSymlink:
		return unpackError(name, u.parent.Symlink(header.Linkname, base))
	case tar.TypeLink:
		original := path.Clean(header.Linkname)
		if info, err := u.root.Lstat(original); err != nil || info.IsDir() {
			return badEntry(name, "is a hard link to no file inside the archive")
		}
		return unpackError(name, u.root.Link(original, name))
	case tar.TypeReg, tar.TypeGNUSparse:
		// Sizes are summed here too, because a sparse file takes more room than its part of the stream.
		u.bytes += header.Size
		if header.Size > u.limits.fileBytes || u.bytes > u.limits.bytes {
			return u.tooLarge()
		}
		data, err := io.ReadAll(content)
		if err != nil {
			return damaged(err)
		}
		return unpackError(name, u.parent.WriteFile(base, data, 0o600))
	default:
		return nil // devices and pipes are left out
	}
}

func (u *unpacker) openParent(name string) (err error) {
	if dir := path.Dir(name); u.parent == nil || dir != u.parentName {
		u.closeParent()
		u.parentName = dir
		u.parent, err = u.root.OpenRoot(dir)
	}
	return err
}

func (u *unpacker) closeParent() {
	if u.parent != nil {
		u.parent.Close()
	}
}

// makeParents makes the directories that an entry's name implies. They count towards the limit.
func (u *unpacker) makeParents(name string) error {
	parent := path.Dir(name)
	if u.dirs[parent] {
		return nil
	}
	if err := u.makeParents(parent); err != nil {
		return err
	}
	u.entries++
	return u.makeDir(parent)
}

// makeDir refuses a name that is already a file or a link, so no entry is written through a link.
func (u *unpacker) makeDir(name string) error {
	if u.dirs[name] {
		return nil
	}
	u.dirs[name] = true
	err := u.root.Mkdir(name, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return badEntry(name, "is not a directory inside the archive, yet has entries")
	}
	return unpackError(name, err)
}

// unpackError tells a full disk from an entry that no file system would take.
func unpackError(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%s is full: %s", os.TempDir(), tempDirRemedy)
	default:
		return badEntry(name, fmt.Sprintf("cannot be unpacked (%v)", errors.Unwrap(err)))
	}
}

func badEntry(name, problem string) error {
	return fmt.Errorf("its entry %.60q %s: %s", name, problem, remedy)
}

func damaged(err error) error {
	return fmt.Errorf("it is damaged or not a .tar.gz (%w): %s", err, remedy)
}

func (u *unpacker) tooLarge() error {
	return fmt.Errorf("it unpacks to more than the limit of %d MiB, or %d MiB a file: %s",
		u.limits.bytes>>20, u.limits.fileBytes>>20, remedy)
}
