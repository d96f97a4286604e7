package main

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/agent"
	"github.com/numascout/numascout/agent/mirror"
	"github.com/numascout/numascout/kube"
	"github.com/numascout/numascout/podresources"
)

// softMemoryLimit is half of the chart's hard one.
const softMemoryLimit = 128 << 20

func runCommand() *cobra.Command {
	var (
		where     placeFlags
		options   agent.Options
		cnr, nrt  bool
		pluginDir string
	)
	command := &cobra.Command{
		Use: "run", Short: "Run the agent", Args: cobra.NoArgs,
		Example: "  sudo numascout run --kubeconfig admin.conf --node-name node-4 --metrics-address :9464",
		RunE: func(command *cobra.Command, _ []string) error {
			options.Place, options.Version, options.Log = where.resolve(), currentVersion(), startDaemon()
			if options.NodeName == "" {
				return errors.New("the Node's name is not known: pass --node-name, or set NODE_NAME")
			}
			options.Flags = agent.FlagSettings{
				CNR: ifGiven(command, "cnr", cnr), NRT: ifGiven(command, "nrt", nrt), PluginDir: ifGiven(command, "plugin-dir", pluginDir),
			}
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
	flags.StringVar(&options.ConfigFile, "config", "", "AgentConfiguration `file`, reloaded when it changes; flags win over it")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "", "`host:port` for /metrics, /healthz and /readyz (default off)")
	flags.StringVar(&options.StateDir, "state-dir", runDir, "`folder` that keeps reporter plugins' last answers across a restart")
	flags.BoolVar(&options.TakeOver, "take-over", false, "replace zones that another producer wrote")
	flags.BoolVar(&cnr, "cnr", true, "publish the CustomNodeResource; false deletes ours")
	flags.BoolVar(&nrt, "nrt", true, "publish the NodeResourceTopology; false deletes ours")
	flags.StringVar(&pluginDir, "plugin-dir", "", "`folder` of reporter plugins' sockets (default off)")
	return command
}

func ifGiven[T any](command *cobra.Command, flag string, value T) *T {
	if command.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func mirrorCommand() *cobra.Command {
	var (
		from  podresources.Paths
		to    string
		check bool
	)
	command := &cobra.Command{
		Use: "mirror --to FOLDER", Short: "Copy what the agent needs, and no secret, out of the kubelet's root", Args: cobra.NoArgs,
		Example: `  numascout mirror --kubelet-root /var/lib/kubelet --to /mirror
  numascout run --kubelet-root /mirror --pod-resources-socket /pod-resources/kubelet.sock`,
		RunE: func(command *cobra.Command, _ []string) error {
			if check {
				return mirror.Check(to)
			}
			return mirror.Run(command.Context(), from.WithDefaults(), to, startDaemon())
		},
	}
	addKubeletFlags(command.Flags(), &from)
	command.Flags().StringVar(&to, "to", "", "the `folder` to keep in step")
	command.Flags().BoolVar(&check, "check", false, "copy nothing, and fail unless a mirror has filled the folder; for a startup probe")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}

// startDaemon sets the process up to run for long beside pinned workloads, and returns its log.
func startDaemon() *slog.Logger {
	// One thread's worth of work, and every further one costs wake-ups and memory. The default
	// would be one for each of the node's CPUs.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// The collector would let a passing peak, such as an 18 MB reply, double the heap.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	return log
}
