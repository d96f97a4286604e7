package capture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
)

// The limits past which a capture is refused.
const (
	// MaxBytes bounds an archive once unpacked.
	MaxBytes = 256 << 20
	// MaxFileBytes bounds each file, in an archive or a directory.
	MaxFileBytes = 64 << 20
	// MaxEntries bounds the files, directories and links of an archive.
	MaxEntries = 200_000
)

// Format is the version of the archives that Write makes. It rises only when an older reader
// would draw a wrong conclusion from a newer archive.
//
// Format 2 holds the pods in our own form. Format 1 held them as a PodList, which is still read.
const Format = 2

const (
	manifestFile = "capture.json"
	// maxWrappers bounds how deep below the top of a capture we look for sys/.
	maxWrappers = 3
	remedy      = "give a directory or a .tar.gz that holds sys/, such as `numascout capture -o FILE` writes"
)

type manifest struct {
	Format int `json:"format"`
}

// Capture is an open capture.
type Capture struct {
	// FS holds sys/, and maybe proc/ and kubelet/. No path or link leads out of it.
	FS fs.FS

	root *os.Root
	// tempDir is where an archive was unpacked. It is empty for a capture that is a directory.
	tempDir string
	// brokenPipe catches SIGPIPE while tempDir exists. Otherwise `numascout show --from FILE | head`
	// could kill the process before Close; this way the write fails with an error instead.
	brokenPipe chan os.Signal
}

// Open opens a directory or a .tar.gz. An archive is unpacked into a private directory under
// $TMPDIR, which Close removes. On an error, or if the context ends first, nothing is left behind.
func Open(ctx context.Context, name string) (*Capture, error) {
	capture := &Capture{}
	err := capture.open(ctx, name)
	if err == nil {
		return capture, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		err = fmt.Errorf("%w: %s", pathErr.Err, remedy)
	}
	return nil, fmt.Errorf("opening capture %q: %w", name, errors.Join(err, capture.Close()))
}

// Close releases the capture, and removes whatever was unpacked for it.
func (c *Capture) Close() error {
	var err error
	if c.root != nil {
		err = c.root.Close()
	}
	if c.tempDir != "" {
		err = errors.Join(err, os.RemoveAll(c.tempDir))
		signal.Stop(c.brokenPipe)
	}
	return err
}

func (c *Capture) open(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return c.openDirectory(name)
	}
	c.tempDir, err = os.MkdirTemp("", "numascout-capture-")
	if err != nil {
		return fmt.Errorf("%w: %s", err, tempDirRemedy)
	}
	c.brokenPipe = make(chan os.Signal, 1)
	signal.Notify(c.brokenPipe, syscall.SIGPIPE)
	// Closing the file ends the unpacking, even while it waits for a pipe.
	stop := context.AfterFunc(ctx, func() { file.Close() })
	defer stop()
	err = unpack(file, c.tempDir, limits{bytes: MaxBytes, fileBytes: MaxFileBytes, entries: MaxEntries})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	return c.openDirectory(c.tempDir)
}

func (c *Capture) openDirectory(name string) error {
	outer, err := os.OpenRoot(name)
	if err != nil {
		return err
	}
	defer outer.Close()
	top, err := findTop(outer.FS())
	if err != nil {
		return err
	}
	c.root, err = outer.OpenRoot(top)
	if err != nil {
		return err
	}
	c.FS = guardedFS{c.root.FS()}
	return checkFormat(c.FS)
}

// findTop returns the directory that holds sys/. It looks inside directories that merely wrap it.
func findTop(files fs.FS) (string, error) {
	top := "."
	for range maxWrappers + 1 {
		entries, err := fs.ReadDir(files, top)
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, remedy)
		}
		var dirs []string
		for _, entry := range entries {
			if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			if entry.Name() == "sys" {
				return top, nil
			}
			dirs = append(dirs, entry.Name())
		}
		if len(dirs) != 1 {
			break
		}
		top = path.Join(top, dirs[0])
	}
	return "", errors.New("it has no sys/ directory: " + remedy)
}

// checkFormat accepts a capture without a manifest, because any copy of /sys is a capture.
func checkFormat(files fs.FS) error {
	data, err := fs.ReadFile(files, manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var found manifest
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	if err != nil {
		return fmt.Errorf("its %s is damaged (%w): make the capture again", manifestFile, err)
	}
	if found.Format > Format {
		return fmt.Errorf("it has format %d, and this numascout reads up to format %d: upgrade numascout",
			found.Format, Format)
	}
	return nil
}

// guardedFS refuses to open pipes, devices and huge files, any of which would stall a reader.
type guardedFS struct{ root fs.FS }

// confinedFile hides the descriptor, with which a reader could open paths that os.Root has not checked.
type confinedFile struct{ fs.ReadDirFile }

func (f guardedFS) Open(name string) (fs.File, error) {
	info, err := f.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	case info.Size() > MaxFileBytes:
		tooLarge := fmt.Errorf("larger than the limit of %d MiB", MaxFileBytes>>20)
		return nil, &fs.PathError{Op: "open", Path: name, Err: tooLarge}
	}
	file, err := f.root.Open(name)
	if listable, ok := file.(fs.ReadDirFile); ok && err == nil {
		return confinedFile{listable}, nil
	}
	return file, err
}

func (f guardedFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(f.root, name) }
func (f guardedFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.root, name) }
func (f guardedFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.root, name) }
