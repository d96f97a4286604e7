package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/config"
)

func configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "config",
		Short:   "Work with the agent's configuration file",
		Example: "  numascout config check config.yaml",
		// Without these two, cobra answers a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(configCheckCommand())
	return command
}

func configCheckCommand() *cobra.Command {
	var nodeName string
	var nodeLabels []string
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a configuration file, and print the settings that a node would get",
		Example: `  # Is the file valid, and what does a node get that no override picks?
  numascout config check config.yaml

  # What does this node get?
  numascout config check config.yaml --node-name worker-7 --labels pool=gpu,rack=12`,
		Args: cli.Arguments(1, 1, "name one configuration file"),
		RunE: func(command *cobra.Command, args []string) error {
			set, err := labels.ConvertSelectorToLabelsMap(strings.Join(nodeLabels, ","))
			if err != nil {
				return fmt.Errorf("reading --labels: %w; write them as key=value,key=value", err)
			}
			return checkConfig(command.OutOrStdout(), command.ErrOrStderr(), args[0], nodeName, set)
		},
	}
	command.Flags().StringVar(&nodeName, "node-name", "", "the node's name")
	command.Flags().StringArrayVar(&nodeLabels, "labels", nil, "the node's labels, as key=value,key=value; repeatable")
	return command
}

// checkConfig prints a file that is itself a valid configuration.
func checkConfig(out, warn io.Writer, path, nodeName string, nodeLabels labels.Set) error {
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	now := time.Now()
	warnings, reviewErr := file.Review(now)
	resolved, err := file.Resolve(nodeName, nodeLabels, now)
	if err := cmp.Or(reviewErr, err); err != nil {
		return fmt.Errorf("configuration %s: %w", path, err)
	}
	for _, warning := range warnings {
		fmt.Fprintln(warn, "warning:", warning)
	}
	settings, err := yaml.Marshal(resolved.Settings)
	if err != nil {
		return err
	}
	override := cmp.Or(resolved.Override, "none")
	if !resolved.Expires.IsZero() {
		override += ", until " + resolved.Expires.Format(time.RFC3339)
	}
	_, err = fmt.Fprintf(out, "# override: %s\n# hash: %s\napiVersion: %s\nkind: %s\n%s",
		override, resolved.Settings.Hash(), config.APIVersion, config.Kind, settings)
	return err
}
