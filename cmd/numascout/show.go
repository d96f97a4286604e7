package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/agent"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// sourceFlags choose between this machine and a capture.
type sourceFlags struct {
	locationFlags
	from       string
	configFile string
}

func (f *sourceFlags) add(command *cobra.Command) {
	f.locationFlags.add(command.Flags())
	command.Flags().StringVar(&f.from, "from", "",
		"read this `capture`, a directory or a .tar.gz, and not this machine")
	command.Flags().StringVar(&f.configFile, "config", os.Getenv("NUMASCOUT_CONFIG"),
		"the agent's configuration `file`, for its kubeletFlags ($NUMASCOUT_CONFIG)")
}

// with reads the snapshot and passes it to use.
func (f *sourceFlags) with(command *cobra.Command, use func(capture.Snapshot) error) error {
	if command.Flags().Changed("from") {
		opened, err := capture.Open(command.Context(), f.from)
		if err != nil {
			return err
		}
		defer opened.Close()
		snapshot, err := capture.ReadSnapshot(opened.FS, time.Now())
		if err != nil {
			return err
		}
		return use(snapshot)
	}
	location := f.resolve()
	var cluster *kube.Client
	// A cluster is asked only when told of one: the user's own kubeconfig may be of any other.
	if f.kubeconfig != "" || location.NodeName != "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		var err error
		cluster, err = kube.Connect(f.kubeconfig, "numascout/"+cli.Version(version))
		if err != nil {
			return err
		}
		// The chart sets this where the pod's token may read only as its node.
		if f.kubeconfig == "" && os.Getenv("NUMASCOUT_IMPERSONATE_NODE") == "true" {
			cluster = cluster.AsNode(location.NodeName)
		}
	}
	hostname, _ := os.Hostname() // the kubelet's own default, if there is one
	location.NodeName = cmp.Or(location.NodeName, strings.ToLower(hostname))
	snapshot, err := agent.ReadOnce(command.Context(), location, cluster)
	if err != nil {
		return err
	}
	if f.configFile != "" && snapshot.Kubelet.Config.Source != kubelet.FromConfigz {
		flags, err := statedFlags(f.configFile, snapshot.Kubelet.Node)
		if err != nil {
			return err
		}
		snapshot.Kubelet.Config = snapshot.Kubelet.Config.WithFlags(flags)
	}
	return use(snapshot)
}

// statedFlags returns the kubeletFlags that the agent's configuration gives this node.
func statedFlags(path string, node *podresources.Node) (podresources.KubeletFlags, error) {
	file, err := config.Load(path)
	if err != nil {
		return podresources.KubeletFlags{}, err
	}
	if file.NeedsLabels() && node.UID == "" {
		err := fmt.Errorf("configuration %s selects nodes by label: pass --kubeconfig", path)
		return podresources.KubeletFlags{}, err
	}
	resolved, err := file.Resolve(node.Name, node.Labels, time.Now())
	return resolved.Settings.KubeletFlags, err
}

func showCommand() *cobra.Command {
	var source sourceFlags
	command := &cobra.Command{
		Use: "show", Short: "Show one reading of this machine or of a capture",
		Args: cli.Arguments(0, 0, "name a capture with --from"),
		Long: "Show one reading of this machine or of a capture. It needs no cluster and no kubelet.\n" +
			"JSON and YAML are the CustomNodeResource that the agent would publish.",
		Example: `  numascout show
  sudo numascout show --kubeconfig admin.conf   # on a node, with pods' UIDs and the audit
  numascout show --from node-4.tar.gz -o yaml`,
	}
	source.add(command)
	output := cli.AddChoice(command, "output", "o", "output format (default tree)", "tree", cli.JSON, cli.YAML)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.with(command, func(snapshot capture.Snapshot) error {
			if snapshot.Kubelet.Node == nil || snapshot.Kubelet.Node.Name == "" {
				snapshot.Kubelet.Node = withName(snapshot.Kubelet.Node, cmp.Or(source.location.NodeName, "unknown"))
			}
			report := snapshot.Report(time.Now())
			if !output.IsData() {
				terminal, _ := cli.Terminal(command.OutOrStdout())
				node := report.Node
				node.Findings = report.Findings
				node.FindingsOmitted = 0
				if report.Usage != nil && node.Allocations != nil {
					// One reading gives no usage over time, but it does give the kernel's free hugepages.
					terminal.Usage = &hoststate.Usage{FreeHugepages: report.Usage.FreeHugepages}
				}
				return render.Tree(command.OutOrStdout(), node, terminal)
			}
			return printAs(command.OutOrStdout(), output, report.CNR.Object())
		})
	}
	return command
}

// withName names the node of a capture that does not.
func withName(node *podresources.Node, name string) *podresources.Node {
	named := ptr.Deref(node, podresources.Node{})
	named.Name = name
	return &named
}

func printAs[T any](w io.Writer, format *cli.Choice, value T) error {
	text, err := cli.Encode(format, value)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}
