package capture

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// maxPathBytes bounds an entry's name and a link's target.
const maxPathBytes = 1024

func openArchive(name string) (*Capture, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	files, err := unpack(file, limits{MaxBytes, MaxFileBytes, MaxEntries})
	if err != nil {
		return nil, err
	}
	return &Capture{FS: files, close: func() error { return nil }}, nil
}

type limits struct {
	bytes, fileBytes int64
	entries          int
}

// unpacker builds a tree in memory, within limits.
type unpacker struct {
	limits  limits
	tree    memoryFS
	bytes   int64
	entries int
}

func unpack(compressed io.Reader, limits limits) (fs.FS, error) {
	plain, err := gzip.NewReader(bufio.NewReader(compressed))
	if err != nil {
		return nil, errors.New("it is not a .tar.gz: " + remedy)
	}
	u := unpacker{limits: limits, tree: memoryFS{newFolder(".")}}
	// Headers count too: tar reads extended ones without showing them.
	stream := &io.LimitedReader{R: plain, N: limits.bytes + 1}
	if err = u.addAll(tar.NewReader(stream)); err == nil {
		_, err = io.Copy(io.Discard, stream) // gzip's checksum is at the very end
		err = damaged(err)
	}
	if stream.N == 0 {
		return nil, u.tooLarge()
	} else if err != nil {
		return nil, err
	}
	top, err := findTop(u.tree)
	if err != nil {
		return nil, err
	}
	root, err := u.tree.find("open", top, true)
	return memoryFS{root}, err
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it is damaged or not a .tar.gz (%w): %s", err, remedy)
}

func (u *unpacker) tooLarge() error {
	return fmt.Errorf("it unpacks to more than the limit of %d MiB, or %d MiB a file: %s", u.limits.bytes>>20, u.limits.fileBytes>>20, remedy)
}

func (u *unpacker) addAll(archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		if err := u.add(header, archive); err != nil {
			return err
		}
		if u.entries++; u.entries > u.limits.entries {
			return fmt.Errorf("it has more than the limit of %d entries: %s", u.limits.entries, remedy)
		}
	}
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if len(name) > maxPathBytes || len(header.Linkname) > maxPathBytes {
		return fmt.Errorf("its entry %.60q has a path longer than the limit of %d bytes: %s", name, maxPathBytes, remedy)
	} else if !fs.ValidPath(name) {
		return fmt.Errorf("its entry %.60q is not a path inside the archive: %s", name, remedy)
	}
	added := &entry{name: path.Base(name)}
	switch header.Typeflag {
	case tar.TypeDir:
		_, err := u.makeFolder(name)
		return err
	case tar.TypeSymlink:
		added.mode, added.data = fs.ModeSymlink, []byte(header.Linkname)
	case tar.TypeLink:
		original, err := u.tree.find("link", path.Clean(header.Linkname), false)
		if err != nil || original.IsDir() {
			return fmt.Errorf("its entry %.60q is a hard link to no file inside the archive: %s", name, remedy)
		}
		added.mode, added.data = original.mode, original.data
	case tar.TypeReg, tar.TypeGNUSparse:
		// A sparse file takes more room than its part of the stream.
		if u.bytes += header.Size; header.Size > u.limits.fileBytes || u.bytes > u.limits.bytes {
			return u.tooLarge()
		}
		added.data = make([]byte, header.Size)
		if _, err := io.ReadFull(content, added.data); err != nil {
			return damaged(err)
		}
	default:
		return nil // devices and pipes
	}
	parent, err := u.makeFolder(path.Dir(name))
	if err == nil && name != "." {
		parent.children[added.name] = added
	}
	return err
}

// makeFolder follows no link: an entry below one is how archives try to get out.
func (u *unpacker) makeFolder(name string) (*entry, error) {
	folder := u.tree.root
	for part := range strings.SplitSeq(name, "/") {
		if part == "." {
			continue
		}
		if folder.children[part] == nil {
			folder.children[part] = newFolder(part)
			u.entries++
		}
		if folder = folder.children[part]; !folder.IsDir() {
			return nil, fmt.Errorf("its entry %.60q is not a folder inside the archive, yet has entries: %s", name, remedy)
		}
	}
	return folder, nil
}
