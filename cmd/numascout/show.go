package main

import (
	"cmp"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/agent"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet/codec"
)

// sceneFlags choose between this machine and a capture.
type sceneFlags struct {
	placeFlags
	from string
}

func (f *sceneFlags) add(command *cobra.Command) {
	f.placeFlags.add(command.Flags())
	command.Flags().StringVar(&f.from, "from", "", "read this `capture`, a folder or a .tar.gz, and not this machine")
}

// with reads the scene and passes it to use.
func (f *sceneFlags) with(command *cobra.Command, use func(capture.Scene) error) error {
	if command.Flags().Changed("from") {
		opened, err := capture.Open(f.from)
		if err != nil {
			return err
		}
		defer opened.Close()
		scene, err := capture.ReadScene(opened.FS)
		if err != nil {
			return err
		}
		return use(scene)
	}
	place := f.resolve()
	var cluster *kube.Client
	// A cluster is asked only when told of one: the user's own kubeconfig may be of any other.
	if f.kubeconfig != "" || place.NodeName != "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		var err error
		if cluster, err = kube.Connect(f.kubeconfig, "numascout/"+cli.Version(version)); err != nil {
			return err
		}
	}
	hostname, _ := os.Hostname() // the kubelet's own default, if there is one
	place.NodeName = cmp.Or(place.NodeName, strings.ToLower(hostname))
	scene, err := agent.ReadOnce(command.Context(), place, cluster)
	if err != nil {
		return err
	}
	return use(scene)
}

func showCommand() *cobra.Command {
	var source sceneFlags
	command := &cobra.Command{
		Use: "show", Short: "Show one reading of this machine or of a capture", Args: cobra.NoArgs,
		Long: "Show one reading of this machine or of a capture. It needs no cluster and no kubelet.\n" +
			"JSON and YAML are the CustomNodeResource that the agent would publish.",
		Example: `  numascout show
  sudo numascout show --kubeconfig admin.conf   # on a node, with pods' UIDs and the audit
  numascout show --from node-4.tar.gz -o yaml`,
	}
	source.add(command)
	output := cli.AddChoice(command, "output", "o", "output format (default tree)", "tree", cli.JSON, cli.YAML)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.with(command, func(scene capture.Scene) error {
			report, err := scene.Report(time.Now())
			if err != nil {
				return err
			}
			node := report.Node
			node.Name = cmp.Or(node.Name, source.place.NodeName, "unknown")
			if !output.IsData() {
				screen, _ := cli.Screen(command.OutOrStdout())
				node.Findings, node.FindingsOmitted = report.Findings, 0
				return render.Tree(command.OutOrStdout(), node, screen)
			}
			object := codec.ToCNR(node)
			if running := scene.Notes.Agent; running != nil {
				codec.AddDeviceZones(object, node, running.DeviceZones)
			}
			return printAs(command.OutOrStdout(), output, object)
		})
	}
	return command
}

func printAs[T any](w io.Writer, format *cli.Choice, value T) error {
	text, err := cli.Encode(format, value)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}
