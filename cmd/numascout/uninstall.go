package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/uninstall"
)

func uninstallCommand() *cobra.Command {
	var (
		release               uninstall.Release
		kubeconfig, placement string
		patience              time.Duration
	)
	command := &cobra.Command{
		Use: "uninstall", Args: cli.NoArguments,
		Short: "Remove the objects that a deleted release's agents published",
		Example: `  kubectl delete -f deploy/numascout.yaml
  numascout uninstall`,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := yaml.UnmarshalStrict([]byte(placement), &release.Placement); err != nil {
				return fmt.Errorf("reading --placement: %w; give nodeSelector and affinity as in a pod's spec", err)
			}
			cluster, err := kube.Connect(kubeconfig, "numascout/"+cli.Version(version))
			if err != nil {
				return err
			}
			log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			return uninstall.Run(command.Context(), cluster.Config, release, patience, log)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file`; in a pod, the service account is used")
	flags.StringVar(&release.Namespace, "namespace", "kube-system", "the `namespace` that the agents ran in")
	flags.StringVar(&release.Name, "name", "numascout", "the `name` of the agents' DaemonSet and ClusterRoleBinding")
	flags.StringVar(&placement, "placement", "",
		"the DaemonSet's nodeSelector and affinity, as `YAML`; "+
			"decides for a node that has only a NodeResourceTopology (default every node)")
	flags.DurationVar(&patience, "wait", time.Minute, "how long to wait for the ClusterRoleBinding to be deleted")
	return command
}
