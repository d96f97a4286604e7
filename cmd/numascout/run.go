package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/agent"
	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
)

func runCommand() *cobra.Command {
	var (
		where     locationFlags
		options   agent.Options
		cnr, nrt  bool
		pluginDir string
	)
	command := &cobra.Command{
		Use: "run", Short: "Run the agent", Args: cli.NoArguments,
		Example: "  sudo numascout run --kubeconfig admin.conf --node-name node-4 --metrics-address :9464",
		RunE: func(command *cobra.Command, _ []string) error {
			options.Location = where.resolve()
			options.Version = cli.Version(version)
			options.Log = startDaemon()
			if options.NodeName == "" {
				return errors.New("the Node's name is not known: pass --node-name, or set NODE_NAME")
			}
			options.Flags = agent.FlagSettings{
				CNR:       ifGiven(command, "cnr", cnr),
				NRT:       ifGiven(command, "nrt", nrt),
				PluginDir: ifGiven(command, "plugin-dir", pluginDir),
			}
			options.Pod = ownPod()
			cluster, err := kube.Connect(where.kubeconfig, "numascout/"+options.Version)
			if err != nil {
				return err
			}
			return agent.Run(command.Context(), cluster, options)
		},
	}
	flags := command.Flags()
	where.add(flags)
	addSocketFlag(flags, &options.DebugSocket)
	flags.StringVar(&options.ConfigFile, "config", "",
		"AgentConfiguration `file`, reloaded when it changes; flags win over it")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "",
		"`host:port` for /metrics, /healthz and /readyz (default off)")
	flags.StringVar(&options.StateDir, "state-dir", runDir,
		"`directory` that keeps reporter plugins' last answers across a restart")
	flags.BoolVar(&options.TakeOver, "take-over", false, "replace zones that another producer wrote")
	flags.BoolVar(&options.ImpersonateNode, "impersonate-node", false,
		"read pods, the Node and ResourceSlices as the user system:node:NAME")
	flags.BoolVar(&cnr, "cnr", true, "publish the CustomNodeResource; false deletes ours")
	flags.BoolVar(&nrt, "nrt", true, "publish the NodeResourceTopology; false deletes ours")
	flags.StringVar(&pluginDir, "plugin-dir", "", "`directory` of reporter plugins' sockets (default off)")
	return command
}

func ifGiven[T any](command *cobra.Command, flag string, value T) *T {
	if command.Flags().Changed(flag) {
		return &value
	}
	return nil
}

// ownPod returns the pod that the downward API names, or the zero value if any part is missing.
func ownPod() kubelet.PodRef {
	pod := kubelet.PodRef{
		PodName: kubelet.PodName{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")},
		UID:     os.Getenv("POD_UID"),
	}
	if pod.Namespace == "" || pod.Name == "" || pod.UID == "" {
		return kubelet.PodRef{}
	}
	return pod
}
