package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/numascout/numascout/internal/planner"
)

// selector is the flag -l.
type selector struct{ labels.Selector }

func everyNode() *selector { return &selector{labels.Everything()} }

func addSelector(cmd *cobra.Command) *selector {
	s := everyNode()
	cmd.Flags().VarP(s, "selector", "l", "Take only the nodes with these labels, such as pool=rt")
	return s
}

func (s *selector) Type() string { return "string" }

func (s *selector) Set(text string) error {
	parsed, err := labels.Parse(text)
	if err == nil {
		s.Selector = parsed
	}
	return err
}

func (s *selector) apply(c *planner.Cluster) (*planner.Cluster, error) {
	if len(c.Nodes) == 0 {
		return nil, errors.New("found no Node and no CustomNodeResource: check --context or --from, and that numascout's agents run")
	}
	c = c.Select(func(n *planner.Node) bool { return s.Matches(labels.Set(n.Labels())) })
	if len(c.Nodes) == 0 {
		return nil, fmt.Errorf("no node matches -l %s: here -l takes the labels of nodes, not of pods", s)
	}
	return c, nil
}
