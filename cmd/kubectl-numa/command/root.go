// Package command is the flags and wiring of kubectl numa.
package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/workload"
)

// The exit statuses.
const (
	exitYes   = 0
	exitNo    = 1
	exitError = 2
)

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams
	kube *genericclioptions.ConfigFlags
	from []string
	// stdinUsed is set once a flag has taken standard input.
	stdinUsed bool
	// manifest is what the files of -f hold.
	manifest workload.Manifest
	// dryRun is the flag --dry-run, and accepted the flag --accept.
	dryRun   string
	accepted []string
	status   int
}

// Run runs one command line, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, version string) int {
	a := &app{IOStreams: streams, kube: genericclioptions.NewConfigFlags(true)}
	root := a.root(version)
	root.SetArgs(append([]string{}, args...)) // with nil, cobra would read os.Args
	if err := root.ExecuteContext(ctx); err != nil && !errors.Is(err, context.Canceled) {
		for line := range strings.Lines("error: " + strings.TrimSpace(err.Error())) {
			a.note("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
		}
		return exitError
	}
	return a.status
}

// answer sets the exit status of a command that asks a question.
func (a *app) answer(yes bool) {
	if yes {
		a.status = exitYes
	} else {
		a.status = exitNo
	}
}

func (a *app) root(version string) *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-numa",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl numa"},
		Short:       "See who holds each NUMA node, whether a pod will fit, and why one was refused",
		Long: `See who holds each NUMA node, whether a pod will fit, and why one was refused.

It reads a cluster, or the files of --from, and changes nothing. All of
kubectl's connection flags work, such as --as and --server. The exit status is
0 for yes, 1 for no or not known, and 2 for an error.`,
		Example: `  kubectl numa top
  kubectl numa pods -A --problems
  kubectl numa fit -f deployment.yaml
  kubectl numa why deploy/web`,
		Version: version, SilenceUsage: true, SilenceErrors: true,
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee: %s --help", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	a.kube.AddFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		f.Hidden = !slices.Contains([]string{"context", "kubeconfig", "namespace"}, f.Name)
	})
	flags.StringArrayVar(&a.from, "from", nil, "Read a snapshot, or objects in JSON or YAML, from `FILE` (repeatable)")
	root.AddCommand(
		a.top(),
		a.pods(),
		a.describe(),
		a.findings(),
		a.fit(),
		a.why(),
		a.snapshot(),
		a.diff(),
		a.place(),
		a.canDrain(),
		a.zones(),
		a.claim(),
		a.rightsize(),
		a.tryConfig(),
	)
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Example: "  kubectl numa version", Args: cli.NoArguments,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(a.Out, "kubectl-numa", version) },
	})
	a.addCompletion(root)
	return root
}
