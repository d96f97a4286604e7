package capture

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

// The limits past which a capture is refused.
const (
	// MaxBytes bounds an archive once unpacked.
	MaxBytes = 256 << 20
	// MaxFileBytes bounds each file, in a folder too.
	MaxFileBytes = 64 << 20
	// MaxEntries bounds the files, folders and links of an archive.
	MaxEntries = 200_000
)

// Format is the version of the archives that Write makes. It rises only when an older reader
// would draw a wrong conclusion from one.
const Format = 1

const (
	manifestFile = "capture.json"
	// maxWrappers bounds the folders that may lie around sys/.
	maxWrappers = 3
	remedy      = "give a folder or a .tar.gz that holds sys/, such as `numascout capture -o FILE` writes"
)

type manifest struct {
	Format int `json:"format"`
}

// Capture is an open capture.
type Capture struct {
	// FS holds sys/, and maybe proc/ and kubelet/. No path or link leads out of it.
	FS    fs.FS
	close func() error
}

// Open opens a folder or a .tar.gz. An archive is read into memory, so nothing is written.
func Open(name string) (*Capture, error) {
	capture, err := open(name)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
			err = fmt.Errorf("%w: %s", pathErr.Err, remedy)
		}
		return nil, fmt.Errorf("opening capture %q: %w", name, err)
	}
	return capture, nil
}

// Close releases the capture.
func (c *Capture) Close() error { return c.close() }

func open(name string) (*Capture, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	opener := openArchive
	if info.IsDir() {
		opener = openFolder
	}
	capture, err := opener(name)
	if err != nil {
		return nil, err
	}
	if err := checkFormat(capture.FS); err != nil {
		return nil, errors.Join(err, capture.Close())
	}
	return capture, nil
}

// findTop returns the folder that holds sys/, looking inside any that merely wrap it.
func findTop(files fs.FS) (string, error) {
	top := "."
	for range maxWrappers + 1 {
		entries, err := fs.ReadDir(files, top)
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, remedy)
		}
		var folders []string
		for _, entry := range entries {
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				if entry.Name() == "sys" {
					return top, nil
				}
				folders = append(folders, entry.Name())
			}
		}
		if len(folders) != 1 {
			break
		}
		top = path.Join(top, folders[0])
	}
	return "", errors.New("it has no sys/ folder: " + remedy)
}

// checkFormat lets a capture without a manifest pass: any copy of /sys is one.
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
		return fmt.Errorf("it has format %d, and this numascout reads up to format %d: upgrade numascout", found.Format, Format)
	}
	return nil
}
