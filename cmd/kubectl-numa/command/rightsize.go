package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/query/rightsize/prometheus"
)

const (
	formatPatch = "patch"
	formatSPD   = "spd"

	defaultHeadroom = 20
	maxHeadroom     = 1000
	day             = 24 * time.Hour
)

type rightsizeFlags struct {
	everywhere      bool
	window, minData model.Duration
	headroom        int
	shape           workloadFlags
	prometheus      prometheusFlags
	format          *cli.Choice
}

func (a *app) rightsize() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rightsize [KIND/NAME]",
		Short: "Advise sizes for pinned workloads from what they use",
		Long: `Advise sizes for pinned workloads from what they use. The advice keeps each
pod's QoS class, whole CPUs and alignment, and the predictor has checked it.

Usage comes from Prometheus if one is named, else from a VerticalPodAutoscaler,
and else from the metrics API. Without a name, it takes every pinned workload of
the namespace. It changes nothing. The exit status is 0 if it advises a change.`,
		Example: `  kubectl numa rightsize -A --prometheus http://localhost:9090
  kubectl numa rightsize -f new.yaml --prometheus-service monitoring/prom:9090
  kubectl numa rightsize deploy/web -o patch > patch.json &&
    kubectl patch deploy/web --patch-file patch.json`,
		Args: cli.Arguments(0, 2, "name one workload, such as deploy/web, or none for all"),
		ValidArgsFunction: a.completeFrom(podsOnly(), func(c *cluster.Cluster) (names []string) {
			namespace := a.namespace()
			for pod := range c.Pods {
				if pod.Pinned != nil && pod.Ref.Namespace == namespace {
					names = append(names, rightsize.KeyOf(pod).Workload)
				}
			}
			return names
		}),
	}
	o := rightsizeFlags{window: model.Duration(7 * day), minData: model.Duration(day)}
	flags := cmd.Flags()
	flags.BoolVarP(&o.everywhere, "all-namespaces", "A", false, "Look in every namespace")
	flags.Var(&o.window, "window", "How far back Prometheus is asked, such as 36h or 14d")
	flags.Var(&o.minData, "min-data", "Give no advice on less data than this; 0 accepts a single sample")
	flags.IntVar(&o.headroom, "headroom", defaultHeadroom, "Add this `PERCENT` to the usage")
	a.addWorkload(cmd, &o.shape)
	flags.Lookup("filename").Usage = "Count the gain in pods like that of this manifest `FILE`"
	o.prometheus.add(cmd)
	formats := []string{cli.JSON, cli.YAML, formatWide, formatPatch, formatSPD}
	o.format = cli.AddChoice(cmd, "output", "o", "Output format", formats...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := workloadName(args)
		err = cmp.Or(err, o.validate(cmd))
		if err != nil {
			return err
		}
		request, targets, err := a.readForRightsize(cmd, &o, name)
		if err != nil {
			return err
		}
		if o.format.Value == formatSPD {
			return a.printProfiles(request, targets)
		}
		result := rightsize.Advise(request, targets)
		if o.format.Value == formatPatch {
			return a.printPatches(result)
		}
		a.answer(slices.ContainsFunc(result.Workloads, func(w rightsize.Advice) bool { return w.Change != nil }))
		return a.emit(o.format, result)
	}
	return cmd
}

// workloadName returns KIND/NAME, or nothing. Any kind will do, since an operator's object can own pods.
func workloadName(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	builtIn := []string{kindPod, "deployment", "statefulset", "daemonset", "replicaset", "job", "cronjob"}
	t, err := parseTarget(args, kindPod, builtIn...)
	if err == nil {
		return t.String(), nil
	}
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" {
		return "", err
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	return kind + "/" + name, nil
}

func (o *rightsizeFlags) validate(cmd *cobra.Command) error {
	switch window := time.Duration(o.window); {
	case o.headroom < 0 || o.headroom > maxHeadroom:
		return fmt.Errorf("--headroom: give a percentage from 0 to %d", maxHeadroom)
	case window < prometheus.MinWindow || window > prometheus.MaxWindow:
		return fmt.Errorf("--window: give a time from %s to %s",
			model.Duration(prometheus.MinWindow), model.Duration(prometheus.MaxWindow))
	case cmd.Flags().Changed("window") && !o.prometheus.isNamed():
		return errors.New("--window is for Prometheus: give --prometheus or --prometheus-service")
	case o.prometheus.isNamed() && o.window < o.minData && o.format.Value != formatSPD:
		return fmt.Errorf("--window %s cannot hold the %s of data that advice needs: lengthen it, or lower --min-data",
			o.window, o.minData)
	}
	return nil
}

func (a *app) readForRightsize(
	cmd *cobra.Command,
	o *rightsizeFlags,
	name string,
) (request rightsize.Request, targets []rightsize.Target, err error) {
	request = rightsize.Request{
		Objects:         inputs.NewObjects(),
		HeadroomPercent: o.headroom,
		MinData:         time.Duration(o.minData),
		Now:             time.Now().Truncate(time.Second),
	}
	server, err := a.connect(&o.prometheus)
	if err != nil {
		return request, nil, err
	}
	request.Shape, err = a.optionalWorkload(&o.shape)
	if err != nil {
		return request, nil, err
	}
	q := load.Everything()
	q.Sizing = request.Objects
	request.Cluster, err = a.loadFor(cmd, everyNode(), q, request.Shape)
	if err != nil {
		return request, nil, err
	}
	namespace, where := a.namespace(), "namespace "+a.namespace()
	if o.everywhere {
		namespace, where = "", "any namespace"
	}
	targets = rightsize.Targets(request.Cluster, namespace, name)
	switch {
	case len(targets) == 0 && name != "":
		return request, nil, fmt.Errorf("found no running pod of %s in %s: check the kind, the name and -n", name, where)
	case len(targets) == 0:
		a.note("Found no pinned workload in %s.", where)
		return request, nil, nil
	}
	needsSamples := server == nil
	err = a.readSizing(cmd.Context(), request.Objects, namespace, targets, needsSamples)
	if err != nil {
		return request, nil, err
	}
	if server != nil {
		defer a.noteAfter(progressEvery, "Still asking Prometheus...")()
		prefixes := rightsize.PodPrefixes(targets)
		request.History, err = server.History(cmd.Context(), prefixes, request.Now, time.Duration(o.window))
	}
	return request, targets, err
}

// readSizing has nothing to do for files, which have been read already.
func (a *app) readSizing(
	ctx context.Context,
	objects *inputs.Objects,
	namespace string,
	targets []rightsize.Target,
	withSamples bool,
) error {
	if a.from != nil {
		return nil
	}
	live, err := a.server()
	if err != nil {
		return err
	}
	if withSamples {
		live.ReadMetrics(ctx, namespace, objects)
	}
	var keys []inputs.Key
	for _, t := range targets {
		keys = append(keys, t.Key)
	}
	return live.ReadSizing(ctx, namespace, keys, objects)
}

// printPatches prints one patch a line. What the user should know before applying them goes to standard error.
func (a *app) printPatches(result rightsize.Answer) error {
	var text []byte
	for _, advice := range result.Workloads {
		name := advice.Namespace + "/" + advice.Workload
		switch {
		case advice.Change == nil:
			a.note("No patch for %s: %s.", name, advice.Reason)
			continue
		case advice.Change.Patches == nil:
			a.note("No patch for %s: %s.", name, advice.Change.How)
		case advice.Change.Patches[0].Kind == "Pod":
			a.note("Note: %s: %s.", name, advice.Change.How)
		}
		for _, note := range advice.Notes {
			a.note("Note: %s: %s.", name, note)
		}
		for _, patch := range advice.Change.Patches {
			indented, err := cli.Encode(&cli.Choice{}, patch)
			line := bytes.NewBuffer(text)
			err = cmp.Or(err, json.Compact(line, []byte(indented)))
			if err != nil {
				return fmt.Errorf("printing the patch of %s: %w", name, err)
			}
			text = append(line.Bytes(), '\n')
		}
	}
	return a.printIfAny(string(text))
}

func (a *app) printProfiles(request rightsize.Request, targets []rightsize.Target) error {
	profiles, passedOver := rightsize.Profiles(request, targets)
	for _, reason := range passedOver {
		a.note("No profile for %s.", reason)
	}
	var documents []string
	for _, profile := range profiles {
		document, err := cli.Encode(&cli.Choice{Value: cli.YAML}, profile)
		if err != nil {
			return fmt.Errorf("printing the profile %s: %w", profile.Metadata.PodName, err)
		}
		documents = append(documents, document)
	}
	return a.printIfAny(strings.Join(documents, "---\n"))
}

func (a *app) printIfAny(text string) error {
	a.answer(text != "")
	return a.print(text)
}
