package main

import (
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/statecopy"
	"github.com/numascout/numascout/podresources"
)

func mirrorCommand() *cobra.Command {
	var (
		from  podresources.Paths
		to    string
		check bool
	)
	command := &cobra.Command{
		Use: "mirror --to DIRECTORY", Args: cli.NoArguments,
		Short: "Copy what the agent needs, and no secret, out of the kubelet's root",
		Example: `  numascout mirror --kubelet-root /var/lib/kubelet --to /mirror
  numascout run --kubelet-root /mirror --pod-resources-socket /pod-resources/kubelet.sock`,
		RunE: func(command *cobra.Command, _ []string) error {
			if check {
				return statecopy.Check(to)
			}
			return statecopy.Run(command.Context(), from.WithDefaults(), to, startDaemon())
		},
	}
	addKubeletFlags(command.Flags(), &from)
	command.Flags().StringVar(&to, "to", "", "the `directory` to keep in step")
	command.Flags().BoolVar(&check, "check", false,
		"copy nothing, and fail unless a mirror is keeping the directory current; for startup and liveness probes")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}
