// Command kubectl-numa is the kubectl plugin of numascout.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the providers that kubectl knows

	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/internal/cli"
)

// version is set by the linker.
var version string

func main() {
	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{"__complete"}, args...)
	}
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(command.Run(context.Background(), args, streams, cli.Version(version)))
}
