package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/kube"
)

// checkCRDsCommand is hidden, because only the chart's hook runs it.
func checkCRDsCommand() *cobra.Command {
	var (
		kubeconfig  string
		chartValues map[string]string
	)
	command := &cobra.Command{
		Use: "check-crds", Args: cli.NoArguments, Hidden: true,
		Short:   "Fail if a CRD that the chart is about to apply belongs to another program",
		Example: "  numascout check-crds --crd noderesourcetopologies.topology.node.k8s.io=crds.nodeResourceTopology",
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := kube.Connect(kubeconfig, "numascout/"+cli.Version(version))
			if err != nil {
				return err
			}
			client, err := metadata.NewForConfig(cluster.Config)
			if err != nil {
				return err
			}
			var problems []error
			for _, name := range slices.Sorted(maps.Keys(chartValues)) {
				problems = append(problems, checkCRD(command.Context(), client, name, chartValues[name]))
			}
			return errors.Join(problems...)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file`; in a pod, the service account is used")
	flags.StringToStringVar(&chartValues, "crd", nil, "a CRD and the chart's value that installs it, as `NAME=VALUE`")
	return command
}

// checkCRD passes a CRD that is absent, or has the label that every release of numascout has put on its own.
func checkCRD(ctx context.Context, client metadata.Interface, name, chartValue string) error {
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crd, err := client.Resource(crds).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("reading the CRD %s: %w", name, err)
	case crd.Labels["app.kubernetes.io/name"] != "numascout":
		return fmt.Errorf("another program installed the CRD %s, and ours would replace it; "+
			"set %s=false, and the agent will use theirs", name, chartValue)
	}
	return nil
}
