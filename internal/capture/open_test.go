package capture

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/test/fixture"
)

// tarball packs entries spelled "directory/", "file=content", "link->target" or "hard=>target".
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
	capture, err := Open(tb.Context(), name)
	fixture.Must(tb, err)
	tb.Cleanup(func() { fixture.Must(tb, capture.Close()) })
	return capture.FS
}

func TestOpenFindsSys(t *testing.T) {
	for _, top := range []string{"", "./", "node-7/", "./bug/node-7/"} {
		archive := saved(
			t,
			tarball(
				t,
				"./",
				"._junk=x",
				top+"sys/a/file=text",
				top+"sys/b/link->../a/file",
				top+"sys/hard=>"+top+"sys/a/file",
			),
		)
		dir := t.TempDir()
		fixture.Write(t, filepath.Join(dir, top, "sys/b/link"), []byte("text"))
		for _, name := range []string{archive, dir} {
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
	temp := privateTempDir(t)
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
		{saved(t, tarball(t, "sys/out->../..", "sys/out/x=x")), "not a directory inside"},
		{saved(t, tarball(t, "sys/hard=>../x")), "hard link"},
		{saved(t, tarball(t, "sys/a/", "sys/hard=>sys/a")), "hard link"},
		{saved(t, tarball(t, "sys/a/", "sys/a->..")), "both a directory and a file"},
		{saved(t, tarball(t, "sys/"+strings.Repeat("\n", 300)+"=x")), "name too long"},
		{saved(t, tarball(t, "sys/"+strings.Repeat("a/", maxPathBytes))), "limit of 1024 bytes"},
		{saved(t, tarball(t, "sys/", `capture.json={"format":3}`)), "format 3"},
		{saved(t, tarball(t, "sys/", "capture.json=[")), "capture.json is damaged"},
	} {
		_, err := Open(t.Context(), c.name)
		expectEntries(t, temp, 0)
		if err == nil {
			t.Errorf("want %q, got no error", c.cause)
			continue
		}
		hasRemedy := strings.HasSuffix(err.Error(), remedy) || strings.HasSuffix(err.Error(), "upgrade numascout") ||
			strings.HasSuffix(err.Error(), "again")
		if !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") || !hasRemedy {
			t.Errorf("want one line with %q and a remedy, got %q", c.cause, err)
		}
	}
}

// privateTempDir makes a new directory the place where archives are unpacked.
func privateTempDir(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	return dir
}

func expectEntries(t *testing.T, dir string, want int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	fixture.Must(t, err)
	fixture.Expect(t, "entries in "+dir, want, len(entries))
}

func TestCloseRemovesOnlyWhatWasUnpacked(t *testing.T) {
	temp := privateTempDir(t)
	capture, err := Open(t.Context(), saved(t, tarball(t, "top/sys/file=text")))
	fixture.Must(t, err)
	expectEntries(t, temp, 1)
	fixture.Must(t, capture.Close())
	expectEntries(t, temp, 0)

	dir := t.TempDir()
	fixture.Write(t, filepath.Join(dir, "sys", "file"), nil)
	capture, err = Open(t.Context(), dir)
	fixture.Must(t, err)
	fixture.Must(t, capture.Close())
	expectEntries(t, filepath.Join(dir, "sys"), 1)
}

func TestAnInterruptedOpenLeavesNothing(t *testing.T) {
	temp := privateTempDir(t)
	pipe := filepath.Join(t.TempDir(), "pipe")
	fixture.Must(t, syscall.Mkfifo(pipe, 0o600))
	ctx, interrupt := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := Open(ctx, pipe)
		result <- err
	}()
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	fixture.Must(t, err)
	defer writer.Close()
	_, err = writer.Write(tarball(t, "sys/file=text"))
	fixture.Must(t, err)
	fixture.Eventually(t, "the file to be unpacked", func() error {
		if found, _ := filepath.Glob(filepath.Join(temp, "*", "sys", "file")); len(found) == 0 {
			return fs.ErrNotExist
		}
		return nil
	})
	interrupt()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectEntries(t, temp, 0)
}

// The test runs itself as a child, which prints to a pipe that nobody reads.
func TestABrokenPipeLeavesNothing(t *testing.T) {
	const archiveVariable = "CAPTURE_TEST_ARCHIVE"
	if archive := os.Getenv(archiveVariable); archive != "" {
		opened(t, archive)
		fmt.Println("output")
		return
	}
	temp := privateTempDir(t)
	reader, writer, err := os.Pipe()
	fixture.Must(t, err)
	fixture.Must(t, reader.Close())
	defer writer.Close()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), archiveVariable+"="+saved(t, tarball(t, "sys/")))
	child.Stdout = writer
	// After Close the signal kills again, so the child dies when it prints its verdict.
	fixture.Expect(t, "the child's end", "signal: broken pipe", fmt.Sprint(child.Run()))
	expectEntries(t, temp, 0)
}

func TestAnUnusableTempDirIsNamed(t *testing.T) {
	archive := saved(t, tarball(t, "sys/"))
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	_, openErr := Open(t.Context(), archive)
	fullErr := unpackError("sys/file", &fs.PathError{Op: "write", Err: syscall.ENOSPC})
	for _, err := range []error{openErr, fullErr} {
		if text := fmt.Sprint(err); !strings.Contains(text, "absent") || !strings.HasSuffix(text, tempDirRemedy) {
			t.Errorf("got %s", text)
		}
	}
}

func TestALaterEntryReplacesAnEarlierOne(t *testing.T) {
	archive := tarball(t, "sys/a=old", "sys/b->a", "sys/b=new", "sys/c=>sys/a", "sys/c=new", "sys/a=>sys/a")
	files := opened(t, saved(t, archive))
	for name, want := range map[string]string{"sys/a": "old", "sys/b": "new", "sys/c": "new"} {
		text, err := fs.ReadFile(files, name)
		fixture.Must(t, err)
		fixture.Expect(t, name, want, string(text))
	}
}

func TestNoLinkLeadsOutside(t *testing.T) {
	outside := t.TempDir()
	secret, dir := filepath.Join(outside, "secret"), filepath.Join(outside, "top")
	fixture.Write(t, secret, []byte("secret"))
	fixture.Write(t, filepath.Join(dir, "sys", "huge"), nil)
	fixture.Must(t, os.Truncate(filepath.Join(dir, "sys", "huge"), MaxFileBytes+1))
	fixture.Must(t, syscall.Mkfifo(filepath.Join(dir, "sys", "pipe"), 0o600))
	entries := []string{"secret=secret"}
	for name, target := range map[string]string{
		"absolute": secret,
		"relative": "../../secret",
		"up":       "../..",
		"loop":     "loop",
		"growing":  "growing/growing",
	} {
		fixture.Must(t, os.Symlink(target, filepath.Join(dir, "sys", name)))
		entries = append(entries, "top/sys/"+name+"->"+target)
	}
	for _, name := range []string{dir, outside, saved(t, tarball(t, entries...))} {
		files := opened(t, name)
		for _, file := range []string{
			"sys/absolute",
			"sys/relative",
			"sys/up/secret",
			"../secret",
			"sys/loop",
			"sys/growing",
			"sys/huge",
			"sys/pipe",
		} {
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
		"one file":            {file("a", 6<<10+1)},
		"all files":           {file("a", 6<<10), file("b", 6<<10), file("c", 6<<10)},
		"entries":             strings.Fields(strings.Repeat("sys/ ", 11)),
		"implied directories": {"sys/a/b/c/d/e/f/g/h/i/j/"},
		"long names, alone":   strings.Fields(strings.Repeat("sys/"+strings.Repeat(strings.Repeat("n", 255)+"/", 2)+" ", 8)),
	} {
		err := unpack(bytes.NewReader(tarball(t, entries...)), t.TempDir(), small)
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	err := unpack(bytes.NewReader(tarball(t, file("a", 6<<10), file("b", 6<<10))), t.TempDir(), small)
	fixture.Must(t, err)
}

// FuzzUnpack takes a plain tar, so that mutations reach past gzip's checksum.
func FuzzUnpack(f *testing.F) {
	plain, err := gzip.NewReader(
		bytes.NewReader(tarball(f, "top/sys/a=x", "top/sys/b->../sys", "top/sys/c=>top/sys/a")),
	)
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
		outside := t.TempDir()
		dir := filepath.Join(outside, "capture")
		fixture.Must(t, os.Mkdir(dir, 0o700))
		err = unpack(&packed, dir, limits{1 << 20, 1 << 16, 100})
		expectEntries(t, outside, 1)
		capture := &Capture{}
		defer capture.Close()
		if err != nil || capture.openDirectory(dir) != nil {
			return
		}
		files := capture.FS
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
