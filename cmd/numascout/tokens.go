package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/internal/tokens/plugin"
	"github.com/numascout/numascout/podresources"
)

func tokensCommand() *cobra.Command {
	var (
		options    plugin.Options
		kubeconfig string
	)
	command := &cobra.Command{
		Use: "tokens", Args: cli.NoArguments,
		Short:   "Run the device plugin that steers the kubelet to NUMA nodes with free DRA GPUs",
		Example: "  sudo numascout tokens --kubeconfig admin.conf --node-name node-4 --driver gpu.nvidia.com",
		RunE: func(command *cobra.Command, _ []string) error {
			options.Log = startDaemon()
			if options.NodeName == "" {
				return errors.New("the Node's name is not known: pass --node-name, or set NODE_NAME")
			}
			cluster, err := kube.Connect(kubeconfig, "numascout-tokens/"+cli.Version(version))
			if err != nil {
				return err
			}
			options.Machine, err = machine.Read(os.DirFS("/"))
			if err != nil {
				return fmt.Errorf("locating the GPUs: %w", err)
			}
			return plugin.Run(command.Context(), cluster, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file`; in a pod, the service account is used")
	flags.StringVar(&options.NodeName, "node-name", os.Getenv("NODE_NAME"), "`name` of this machine's Node ($NODE_NAME)")
	flags.BoolVar(&options.ImpersonateNode, "impersonate-node", false,
		"read ResourceSlices and ResourceClaims as the user system:node:NAME")
	flags.StringVar(&options.GPUs.Driver, "driver", "gpu.nvidia.com", "`name` of the GPUs' DRA driver")
	flags.StringVar(&options.GPUs.Type, "device-type", "gpu", "the `value` of the attribute \"type\" that a whole GPU has, if it has one")
	flags.StringVar(&options.DevicePluginDir, "device-plugin-dir", "/var/lib/kubelet/device-plugins",
		"the kubelet's device-plugin `directory`")
	flags.StringVar(&options.PodResourcesSocket, "pod-resources-socket", podresources.SocketPath("/var/lib/kubelet"),
		"the kubelet's PodResources `socket`")
	flags.StringVar(&options.ProbeAddress, "probe-address", "", "`host:port` for /readyz (default off)")
	return command
}
