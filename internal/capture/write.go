package capture

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// Write writes a .tar.gz that Open reads. Of host it takes only the files that the agent reads,
// which identify neither the machine nor a process. Extra files, such as kubelet/list.json, go in
// as they are. Equal input gives equal bytes.
func Write(w io.Writer, host fs.FS, extra map[string][]byte) error {
	if err := write(w, host, extra); err != nil {
		return fmt.Errorf("writing the capture: %w", err)
	}
	return nil
}

func write(w io.Writer, host fs.FS, extra map[string][]byte) error {
	items, err := collect(host)
	if err != nil {
		return err
	}
	for name, data := range extra {
		if !fs.ValidPath(name) || name == "." {
			return fmt.Errorf("%q is not a path inside a capture", name)
		}
		items[name] = item{data: data}
	}
	version, err := json.Marshal(manifest{Format})
	if err != nil {
		return err
	}
	items[manifestFile] = item{data: version}
	if err := checkLimits(items); err != nil {
		return err
	}
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if err := items[name].writeTo(archive, name); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

// checkLimits refuses to write what Open would refuse to read.
func checkLimits(items map[string]item) error {
	const headerBytes = 2048 // at most, with padding and a long name
	var size int64
	for name, item := range items {
		size += int64(len(item.data)) + headerBytes
		if len(item.data) > MaxFileBytes || size > MaxBytes {
			return fmt.Errorf("with %s it passes the limit of %d MiB, or %d MiB a file",
				name, MaxBytes>>20, MaxFileBytes>>20)
		}
	}
	return nil
}

// item is a file, a directory or a link to be archived.
type item struct {
	data  []byte
	link  string
	isDir bool
}

func (i item) writeTo(archive *tar.Writer, name string) error {
	header := &tar.Header{Name: name, Mode: 0o644, ModTime: time.Unix(0, 0)}
	switch {
	case i.isDir:
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		header.Mode = 0o755
	case i.link != "":
		header.Typeflag = tar.TypeSymlink
		header.Linkname = i.link
	default:
		header.Typeflag = tar.TypeReg
		header.Size = int64(len(i.data))
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(i.data)
	return err
}
