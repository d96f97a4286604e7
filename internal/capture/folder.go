package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

func openFolder(name string) (*Capture, error) {
	outer, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	top, err := findTop(outer.FS())
	if err != nil {
		return nil, err
	}
	root, err := outer.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	return &Capture{FS: folderFS{root.FS()}, close: root.Close}, nil
}

// folderFS keeps readers of an untrusted folder from pipes, devices and huge files.
type folderFS struct{ root fs.FS }

// confinedFile hides the descriptor, with which a reader could open paths that os.Root has not checked.
type confinedFile struct{ fs.ReadDirFile }

func (f folderFS) Open(name string) (fs.File, error) {
	info, err := f.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	case info.Size() > MaxFileBytes:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fmt.Errorf("larger than the limit of %d MiB", MaxFileBytes>>20)}
	}
	file, err := f.root.Open(name)
	if listable, ok := file.(fs.ReadDirFile); ok && err == nil {
		return confinedFile{listable}, nil
	}
	return file, err
}

func (f folderFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(f.root, name) }
func (f folderFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.root, name) }
func (f folderFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.root, name) }
