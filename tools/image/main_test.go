package main

import (
	"archive/tar"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// arguments adds two platforms, whose "binaries" hold the names of their architectures.
func arguments(t *testing.T, args ...string) []string {
	args = append(args, "-license", "../../LICENSE")
	for _, arch := range []string{"amd64", "arm64"} {
		binary := filepath.Join(t.TempDir(), "numascout")
		must(t, os.WriteFile(binary, []byte(arch), 0o600))
		args = append(args, "linux/"+arch+"="+binary)
	}
	return args
}

func filesOf(t *testing.T, image v1.Image) map[string]string {
	files := map[string]string{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return files
		}
		must(t, err)
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			must(t, err)
			files["/"+header.Name] = string(content)
		}
	}
}

func TestPushedImageHasEachPlatformsBinaryAndEqualsTheArchive(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference, dir := strings.TrimPrefix(server.URL, "http://")+"/numascout:v1", t.TempDir()
	must(t, run(arguments(t, "-name", reference, "-push")))
	must(t, run(arguments(t, "-name", reference, "-o", dir+"/image.tar")))

	tag, err := name.NewTag(reference)
	must(t, err)
	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		must(t, validate.Image(image))
		if got := filesOf(t, image)["/"+agent.path()]; got != arch {
			t.Errorf("the image for %s holds the binary %q", arch, got)
		}
	}

	must(t, exec.Command("tar", "-C", dir, "-xf", dir+"/image.tar").Run())
	archived, err := layout.ImageIndexFromPath(dir)
	must(t, err)
	must(t, validate.Index(archived))
	manifest, err := archived.IndexManifest()
	must(t, err)
	pushed, err := remote.Head(tag)
	must(t, err)
	if got := manifest.Manifests[0].Digest; got != pushed.Digest {
		t.Errorf("the archive holds %s and the registry %s", got, pushed.Digest)
	}
}

func TestImagesEqualTheDockerfilesStages(t *testing.T) {
	for _, content := range []program{agent, scheduler} {
		t.Run(string(content), func(t *testing.T) { checkAgainstDockerfile(t, content) })
	}
}

func checkAgainstDockerfile(t *testing.T, content program) {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	must(t, err)
	_, stage, _ := strings.Cut(string(dockerfile), "FROM scratch AS "+string(content)+"\n")
	stage, _, _ = strings.Cut(stage, "\nFROM ")
	want, wantFiles := v1.Config{Labels: map[string]string{}}, []string{}
	for line := range strings.Lines(stage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "COPY":
			wantFiles = append(wantFiles, rest[strings.LastIndex(rest, " ")+1:])
		case "LABEL":
			key, value, _ := strings.Cut(rest, "=")
			want.Labels[key] = value
		case "ENV":
			want.Env = append(want.Env, rest)
		case "USER":
			want.User = rest
		case "ENTRYPOINT":
			must(t, json.Unmarshal([]byte(rest), &want.Entrypoint))
		case "#", "":
		default:
			t.Errorf("the Dockerfile's %s has no counterpart here", instruction)
		}
	}
	image, err := content.newImage(&v1.Platform{OS: "linux", Architecture: "amd64"}, "main.go", "../../LICENSE")
	must(t, err)
	got, err := image.ConfigFile()
	must(t, err)
	if !reflect.DeepEqual(got.Config, want) {
		t.Errorf("the image has\n%+v\nand the Dockerfile\n%+v", got.Config, want)
	}
	slices.Sort(wantFiles)
	if files := slices.Sorted(maps.Keys(filesOf(t, image))); !slices.Equal(files, wantFiles) {
		t.Errorf("the image holds %v and the Dockerfile copies %v", files, wantFiles)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	output := filepath.Join(t.TempDir(), "image.tar")
	for want, args := range map[string][]string{
		"either -o or -push": {"-name", "localhost/numascout:v1", "linux/amd64=main.go"},
		"-name":              {"-name", "No Name", "-o", output, "linux/amd64=main.go"},
		"-program":           {"-program", "other", "-name", "localhost/numascout:v1", "-o", output, "linux/amd64=main.go"},
		"not of the form":    {"-name", "localhost/numascout:v1", "-o", output, "main.go"},
		"absent":             {"-name", "localhost/numascout:v1", "-o", output, "-license", "main.go", "linux/amd64=absent"},
	} {
		if err := run(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
