package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// program is the command that an image holds.
type program string

const (
	agent     program = "numascout"
	scheduler program = "numascout-scheduler"
)

func (p program) path() string { return "usr/bin/" + string(p) }

// runtimeConfig repeats the Dockerfile's stage of the program's name. A test holds the two together.
func (p program) runtimeConfig() v1.Config {
	user := "65532:65532"
	if p == agent {
		user = "0:0"
	}
	return v1.Config{
		Entrypoint: []string{"/" + p.path()}, Env: []string{"PATH=/usr/bin"}, User: user,
		Labels: map[string]string{
			"org.opencontainers.image.title": string(p), "org.opencontainers.image.licenses": "Apache-2.0",
		},
	}
}

// newIndex makes one image of each OS/ARCH=BINARY.
func (p program) newIndex(license string, builds []string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, build := range builds {
		platformName, binary, found := strings.Cut(build, "=")
		platform, err := v1.ParsePlatform(platformName)
		if !found || err != nil || platform.Architecture == "" {
			return nil, fmt.Errorf("%q is not of the form linux/amd64=BINARY", build)
		}
		image, err := p.newImage(platform, binary, license)
		if err != nil {
			return nil, fmt.Errorf("building the image for %s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func (p program) newImage(platform *v1.Platform, binary, license string) (v1.Image, error) {
	files, err := p.rootFiles(binary, license)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Config: p.runtimeConfig(),
		RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// rootFiles returns a tar archive with no times or owners, so equal binaries give equal digests.
func (p program) rootFiles(binary, license string) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, entry := range []struct {
		name, source string
		mode         int64
	}{{"LICENSE", license, 0o644}, {"usr/", "", 0o755}, {"usr/bin/", "", 0o755}, {p.path(), binary, 0o755}} {
		var content []byte
		var err error
		if !strings.HasSuffix(entry.name, "/") {
			if content, err = os.ReadFile(entry.source); err != nil {
				return nil, err
			}
		}
		header := &tar.Header{Name: entry.name, Mode: entry.mode, Size: int64(len(content))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
