package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
)

func addGrouping(cmd *cobra.Command) *cluster.Grouping {
	g := &cluster.Grouping{}
	cmd.Flags().StringSliceVar(&g.PoolLabels, "pool-label", nil, "A further `LABEL` that names a node's pool")
	cmd.Flags().StringSliceVar(&g.ZoneLabels, "zone-label", nil, "A further `LABEL` that names a node's zone")
	return g
}

func completeKeys(cmd *cobra.Command, flag string) {
	keys := []string{
		string(cluster.KeyProvider),
		string(cluster.KeyRegion),
		string(cluster.KeyZone),
		string(cluster.KeyPool),
		string(cluster.KeyNode),
	}
	completeFlag(cmd, flag, cobra.FixedCompletions(keys, cobra.ShellCompDirectiveNoFileComp))
}

// planFlags is what place and zones share: a workload, a count, and the nodes to plan on.
type planFlags struct {
	pod          workloadFlags
	replicas     int
	add, without []string
	grouping     *cluster.Grouping
	nodes        *selector
	format       *cli.Choice
}

func (a *app) addPlanFlags(cmd *cobra.Command) *planFlags {
	p := &planFlags{grouping: addGrouping(cmd), nodes: everyNode(), format: addFormat(cmd)}
	a.addWorkload(cmd, &p.pod)
	a.addAccept(cmd)
	cmd.Flags().IntVar(&p.replicas, "replicas", 0, "How many replicas (default: as the manifest says)")
	cmd.Flags().StringArrayVar(
		&p.add,
		"add",
		nil,
		"What if `POOL=N` new, empty nodes like that pool's were added (repeatable)",
	)
	cmd.Flags().StringArrayVar(
		&p.without,
		"without",
		nil,
		"What if a `NODE`, or all nodes with KEY=VALUE, were lost (repeatable)",
	)
	return p
}

// loadForPlan returns the cluster after --add and --without, and gives a single workload its count of replicas.
// It checks the flags first, since reading a cluster can take long.
func (a *app) loadForPlan(cmd *cobra.Command, p *planFlags, workloads ...*workload.Workload) (*planner.Cluster, error) {
	additions, err := parseEach("--add", p.add, parseAddition)
	if err != nil {
		return nil, err
	}
	removals, err := parseEach("--without", p.without, parseRemoval)
	if err != nil {
		return nil, err
	}
	if err := p.setReplicas(cmd, workloads); err != nil {
		return nil, err
	}
	q := load.Query{Templates: load.OfAllPods}
	if len(removals) > 0 {
		q = load.Everything()
	}
	c, err := a.loadFor(cmd, p.nodes, q, workloads...)
	if err != nil {
		return nil, err
	}
	if err := p.grouping.CheckLabels(c.ClusterNodes()); err != nil {
		return nil, err
	}
	return c.WhatIf(additions, removals, *p.grouping)
}

func (p *planFlags) setReplicas(cmd *cobra.Command, workloads []*workload.Workload) error {
	w := workloads[0]
	given := cmd.Flags().Changed("replicas")
	for _, other := range workloads {
		if other.CountUnknown && !given {
			return fmt.Errorf("the count of %s is unknown: choose it with --workload, and give --replicas", other.Name)
		}
	}
	switch {
	case len(workloads) > 1 && given:
		return fmt.Errorf("--replicas is for one workload, and the manifest has %s: choose one with --workload",
			namesOf(workloads))
	case len(workloads) > 1:
		return nil
	case given:
		w.SetReplicas(p.replicas)
	case w.OnePerNode:
		return fmt.Errorf("%s has no count of replicas: give --replicas, or ask fit which nodes take it", w.Name)
	}
	if w.Replicas < 1 || w.Replicas > kinds.MaxReplicas {
		return fmt.Errorf("cannot plan %d replicas: give --replicas from 1 to %d", w.Replicas, kinds.MaxReplicas)
	}
	return nil
}

func parseEach[T any](flag string, values []string, parse func(string) (T, error)) ([]T, error) {
	parsed := make([]T, len(values))
	for i, value := range values {
		var err error
		parsed[i], err = parse(value)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, value, err)
		}
	}
	return parsed, nil
}

func parseAddition(text string) (planner.Addition, error) {
	pool, number, _ := strings.Cut(text, "=")
	count, err := strconv.Atoi(number)
	if err != nil || pool == "" || count < 0 || count > planner.MaxAdded {
		return planner.Addition{}, fmt.Errorf("write POOL=N, with N from 0 to %d", planner.MaxAdded)
	}
	return planner.Addition{Pool: pool, Count: count}, nil
}

func parseRemoval(text string) (planner.Removal, error) {
	key, value, found := strings.Cut(text, "=")
	if !found {
		key = string(cluster.KeyNode)
		value = strings.TrimPrefix(text, kindNode+"/") // as kubectl get -o name prints it, and kubectl drain takes it
	}
	if key == "" || value == "" {
		return planner.Removal{}, errors.New("write NODE or KEY=VALUE, such as zone=a")
	}
	return planner.Removal{Key: cluster.Key(key), Value: value}, nil
}

// parseSpread reads KEY or KEY=MIN:MAX, where either bound may be left out.
func parseSpread(text string) (s planner.Spread, err error) {
	key, bounds, bounded := strings.Cut(text, "=")
	least, most, paired := strings.Cut(bounds, ":")
	s.Key = cluster.Key(key)
	if key == "" || bounded && !paired {
		return s, errors.New("write KEY or KEY=MIN:MAX, such as zone=2:3")
	}
	for _, bound := range []struct {
		text  string
		value *int
	}{{least, &s.Min}, {most, &s.Max}} {
		if bound.text == "" {
			continue
		}
		*bound.value, err = strconv.Atoi(bound.text)
		if err != nil || *bound.value < 0 {
			return s, fmt.Errorf("%q is not a count of groups", bound.text)
		}
	}
	switch {
	case most != "" && s.Min > s.Max:
		return s, fmt.Errorf("the minimum, %d, is above the maximum, %d", s.Min, s.Max)
	case most != "" && s.Max == 0:
		return s, errors.New("the maximum must be at least 1")
	}
	return s, nil
}

func parseSpreads(values []string) ([]planner.Spread, error) {
	spreads, err := parseEach("--spread", values, parseSpread)
	for i, s := range spreads {
		if slices.ContainsFunc(spreads[:i], func(earlier planner.Spread) bool { return earlier.Key == s.Key }) {
			return nil, fmt.Errorf("--spread names %s twice: give both bounds at once, as %[1]s=MIN:MAX", s.Key)
		}
	}
	return spreads, err
}
