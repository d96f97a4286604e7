// Image builds one of numascout's container images from finished binaries, with no daemon and no base.
//
//	image [-program NAME] -name NAME:TAG -license FILE (-o FILE | -push) OS/ARCH=BINARY...
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("image", flag.ExitOnError)
	reference := flags.String("name", "", "the image's name and tag")
	command := flags.String("program", string(agent), "the command that the binaries are")
	license := flags.String("license", "LICENSE", "the licence `file` to include")
	output := flags.String("o", "", "write an OCI archive to this `file`")
	push := flags.Bool("push", false, "push the image, with the credentials of `docker login`")
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() == 0 || *push == (*output != "") {
		return errors.New("give either -o or -push, and then OS/ARCH=BINARY for each platform")
	}
	content := program(*command)
	if content != agent && content != scheduler {
		return fmt.Errorf("-program is %q, and must be %s or %s", content, agent, scheduler)
	}
	tag, err := name.NewTag(*reference)
	if err != nil {
		return fmt.Errorf("-name: %w", err)
	}
	index, err := content.newIndex(*license, flags.Args())
	if err != nil {
		return err
	}
	if *push {
		err = remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	} else {
		err = writeArchive(*output, *reference, index)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", *reference, err)
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", *reference, digest)
	}
	return err
}
