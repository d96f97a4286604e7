package capture

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// maxSteps bounds the path elements that one look-up visits, and so ends loops of links.
const maxSteps = 1024

// memoryFS is an unpacked archive. A link that leads out of it dangles.
type memoryFS struct{ root *entry }

// entry is a file, a folder or a link, and its own fs.FileInfo.
type entry struct {
	name     string
	mode     fs.FileMode
	data     []byte // content, or a link's target
	children map[string]*entry
}

func newFolder(name string) *entry {
	return &entry{name: name, mode: fs.ModeDir, children: map[string]*entry{}}
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Size() int64        { return int64(len(e.data)) }
func (e *entry) Mode() fs.FileMode  { return e.mode | 0o444 }
func (e *entry) ModTime() time.Time { return time.Time{} }
func (e *entry) IsDir() bool        { return e.mode.IsDir() }
func (e *entry) Sys() any           { return nil }

func (m memoryFS) find(operation, name string, followLast bool) (*entry, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: operation, Path: name, Err: fs.ErrInvalid}
	}
	trail, parts := []*entry{m.root}, strings.Split(name, "/")
	for steps := 0; len(parts) > 0; steps++ {
		part, here := parts[0], trail[len(trail)-1]
		parts = parts[1:]
		next := here.children[part]
		switch {
		case part == "." || part == "":
		case part == ".." && len(trail) > 1:
			trail = trail[:len(trail)-1]
		case next != nil && (next.mode != fs.ModeSymlink || len(parts) == 0 && !followLast):
			trail = append(trail, next)
		case next != nil && steps+len(parts) < maxSteps && len(next.data) > 0 && next.data[0] != '/':
			parts = append(strings.Split(string(next.data), "/"), parts...)
		default:
			return nil, &fs.PathError{Op: operation, Path: name, Err: fs.ErrNotExist}
		}
	}
	return trail[len(trail)-1], nil
}

func (m memoryFS) Open(name string) (fs.File, error) {
	found, err := m.find("open", name, true)
	if err != nil {
		return nil, err
	}
	file := &memoryFile{Reader: bytes.NewReader(found.data), info: *found}
	file.info.name = path.Base(name)
	for _, child := range slices.Sorted(maps.Keys(found.children)) {
		file.unlisted = append(file.unlisted, fs.FileInfoToDirEntry(found.children[child]))
	}
	return file, nil
}

func (m memoryFS) Lstat(name string) (fs.FileInfo, error) {
	found, err := m.find("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (m memoryFS) ReadLink(name string) (string, error) {
	found, err := m.find("readlink", name, false)
	if err != nil {
		return "", err
	} else if found.mode != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return string(found.data), nil
}

type memoryFile struct {
	*bytes.Reader
	info     entry
	unlisted []fs.DirEntry
}

func (f *memoryFile) Stat() (fs.FileInfo, error) { return &f.info, nil }
func (f *memoryFile) Close() error               { return nil }

func (f *memoryFile) ReadDir(count int) ([]fs.DirEntry, error) {
	switch {
	case !f.info.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.info.name, Err: errors.New("not a folder")}
	case count > 0 && len(f.unlisted) == 0:
		return nil, io.EOF
	case count <= 0 || count > len(f.unlisted):
		count = len(f.unlisted)
	}
	listed := f.unlisted[:count:count]
	f.unlisted = f.unlisted[count:]
	return listed, nil
}
