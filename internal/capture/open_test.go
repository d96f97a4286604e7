package capture

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/test/fixture"
)

// tarball packs entries spelled "folder/", "file=content", "link->target" or "hard=>target".
func tarball(tb testing.TB, entries ...string) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, spec := range entries {
		header, content := &tar.Header{Name: spec, Typeflag: tar.TypeDir}, ""
		if name, target, found := strings.Cut(spec, "->"); found {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, found := strings.Cut(spec, "=>"); found {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		} else if name, text, found := strings.Cut(spec, "="); found {
			header, content = &tar.Header{Name: name, Size: int64(len(text)), Typeflag: tar.TypeReg}, text
		}
		fixture.Must(tb, archive.WriteHeader(header))
		_, err := archive.Write([]byte(content))
		fixture.Must(tb, err)
	}
	fixture.Must(tb, archive.Close())
	fixture.Must(tb, compressed.Close())
	return packed.Bytes()
}

func saved(tb testing.TB, data []byte) string {
	name := filepath.Join(tb.TempDir(), "capture.tar.gz")
	fixture.Write(tb, name, data)
	return name
}

func opened(tb testing.TB, name string) fs.FS {
	tb.Helper()
	capture, err := Open(name)
	fixture.Must(tb, err)
	tb.Cleanup(func() { fixture.Must(tb, capture.Close()) })
	return capture.FS
}

func TestOpenFindsSys(t *testing.T) {
	for _, top := range []string{"", "./", "node-7/", "./bug/node-7/"} {
		archive := saved(t, tarball(t, "./", "._junk=x", top+"sys/a/file=text", top+"sys/b/link->../a/file", top+"sys/hard=>"+top+"sys/a/file"))
		folder := t.TempDir()
		fixture.Write(t, filepath.Join(folder, top, "sys/b/link"), []byte("text"))
		for _, name := range []string{archive, folder} {
			if text, err := fs.ReadFile(opened(t, name), "sys/b/link"); string(text) != "text" {
				t.Errorf("under %q: got %q, %v", top, text, err)
			}
		}
		fixture.Must(t, fstest.TestFS(opened(t, archive), "sys/a/file", "sys/b/link", "sys/hard"))
	}
}

func TestOpenRefusesInOneLine(t *testing.T) {
	good := tarball(t, "sys/file="+strings.Repeat("text", 100))
	corrupt := bytes.Clone(good)
	corrupt[len(corrupt)-6]++ // the checksum
	for _, c := range []struct{ name, cause string }{
		{filepath.Join(t.TempDir(), "absent"), "no such file"},
		{t.TempDir(), "no sys/"},
		{saved(t, nil), "not a .tar.gz"},
		{saved(t, []byte("kind: Pod")), "not a .tar.gz"},
		{saved(t, good[:len(good)/2]), "damaged"},
		{saved(t, corrupt), "damaged"},
		{saved(t, tarball(t, "a/sys/", "b/sys/")), "no sys/"},
		{saved(t, tarball(t, "sys->/sys")), "no sys/"},
		{saved(t, tarball(t, "sys/", "../x\n=x")), "not a path inside"},
		{saved(t, tarball(t, "sys/", "/tmp/x=x")), "not a path inside"},
		{saved(t, tarball(t, "sys/out->../..", "sys/out/x=x")), "not a folder inside"},
		{saved(t, tarball(t, "sys/hard=>../x")), "hard link"},
		{saved(t, tarball(t, "sys/"+strings.Repeat("a/", maxPathBytes))), "limit of 1024 bytes"},
		{saved(t, tarball(t, "sys/", `capture.json={"format":2}`)), "format 2"},
		{saved(t, tarball(t, "sys/", "capture.json=[")), "capture.json is damaged"},
	} {
		_, err := Open(c.name)
		if err == nil {
			t.Errorf("want %q, got no error", c.cause)
			continue
		}
		hasRemedy := strings.HasSuffix(err.Error(), remedy) || strings.HasSuffix(err.Error(), "upgrade numascout") || strings.HasSuffix(err.Error(), "again")
		if !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") || !hasRemedy {
			t.Errorf("want one line with %q and a remedy, got %q", c.cause, err)
		}
	}
}

func TestNoLinkLeadsOutside(t *testing.T) {
	outside := t.TempDir()
	secret, folder := filepath.Join(outside, "secret"), filepath.Join(outside, "top")
	fixture.Write(t, secret, []byte("secret"))
	fixture.Write(t, filepath.Join(folder, "sys", "huge"), nil)
	fixture.Must(t, os.Truncate(filepath.Join(folder, "sys", "huge"), MaxFileBytes+1))
	fixture.Must(t, syscall.Mkfifo(filepath.Join(folder, "sys", "pipe"), 0o600))
	entries := []string{"secret=secret"}
	for name, target := range map[string]string{"absolute": secret, "relative": "../../secret", "up": "../..", "loop": "loop", "growing": "growing/growing"} {
		fixture.Must(t, os.Symlink(target, filepath.Join(folder, "sys", name)))
		entries = append(entries, "top/sys/"+name+"->"+target)
	}
	for _, name := range []string{folder, outside, saved(t, tarball(t, entries...))} {
		files := opened(t, name)
		for _, file := range []string{"sys/absolute", "sys/relative", "sys/up/secret", "../secret", "sys/loop", "sys/growing", "sys/huge", "sys/pipe"} {
			if data, err := fs.ReadFile(files, file); err == nil {
				t.Errorf("%s of %s was read: %.20q", file, name, data)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	small := limits{bytes: 16 << 10, fileBytes: 6 << 10, entries: 10}
	file := func(name string, size int) string { return "sys/" + name + "=" + strings.Repeat("x", size) }
	for name, entries := range map[string][]string{
		"one file":          {file("a", 6<<10+1)},
		"all files":         {file("a", 6<<10), file("b", 6<<10), file("c", 6<<10)},
		"entries":           strings.Fields(strings.Repeat("sys/ ", 11)),
		"implied folders":   {"sys/a/b/c/d/e/f/g/h/i/j/"},
		"long names, alone": strings.Fields(strings.Repeat("sys/"+strings.Repeat("n", 1000)+"/ ", 8)),
	} {
		if _, err := unpack(bytes.NewReader(tarball(t, entries...)), small); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	_, err := unpack(bytes.NewReader(tarball(t, file("a", 6<<10), file("b", 6<<10))), small)
	fixture.Must(t, err)
}

// FuzzUnpack takes a plain tar, so that mutations reach past gzip's checksum.
func FuzzUnpack(f *testing.F) {
	plain, err := gzip.NewReader(bytes.NewReader(tarball(f, "top/sys/a=x", "top/sys/b->../sys", "top/sys/c=>top/sys/a")))
	fixture.Must(f, err)
	var seed bytes.Buffer
	_, err = seed.ReadFrom(plain)
	fixture.Must(f, err)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var packed bytes.Buffer
		compressed, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, err := compressed.Write(data)
		fixture.Must(t, err)
		fixture.Must(t, compressed.Close())
		files, err := unpack(&packed, limits{1 << 20, 1 << 16, 100})
		if err != nil {
			return
		}
		fixture.Must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if _, err := fs.ReadFile(files, name); entry.Type().IsRegular() {
				return err
			}
			return nil
		}))
	})
}
