package command

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/kubelet/configchange"
)

// maxConfigBytes is many times the size of any real KubeletConfiguration.
const maxConfigBytes = 1 << 20

func (a *app) tryConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try-config [FILE]",
		Short: "Tell what a kubelet configuration would do, before rolling it out",
		Long: `Tell what a kubelet configuration would do, before rolling it out.
FILE is a KubeletConfiguration, whole or only the fields that change. For each
node it says whether the kubelet would start, what the change needs, and what
would become of the pods if they came back in any order. With no FILE it
compares the topology policies, and prints a configuration for the best.
It changes nothing. The exit status is 0 only if every kubelet would start and
no pod would be refused.`,
		Example: `  kubectl numa try-config -l pool=rt
  kubectl numa try-config pinning.yaml -l pool=rt
  kubectl numa try-config pinning.yaml -f deployment.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	var pod workloadFlags
	a.addWorkload(cmd, &pod)
	a.addAccept(cmd)
	format := addFormat(cmd)
	nodes := addSelector(cmd)
	whole := cmd.Flags().Bool("whole", false, "FILE replaces the kubelet's own file (default: if it sets authentication)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var change configchange.Change
		switch {
		case len(args) > 0 && cmd.Flags().Changed("whole"):
			change, err = a.readConfig(args[0], whole)
		case len(args) > 0:
			change, err = a.readConfig(args[0], nil)
		case cmd.Flags().Changed("whole"):
			err = errors.New("--whole is about a FILE: name one")
		}
		question := tryconfig.Question{Accepted: a.accepted}
		if err == nil && (pod.files != nil || pod.name != "" || pod.sized()) {
			question.Workloads, err = a.workloads(&pod)
		}
		if err != nil {
			return err
		}
		c, err := a.loadFor(cmd, nodes, load.Query{Templates: load.OfAllPods}, question.Workloads...)
		if err != nil {
			return err
		}
		for _, w := range question.Workloads {
			a.warnOfUnchecked(w)
		}
		if len(args) == 0 {
			comparison := tryconfig.Compare(c, question)
			a.answer(comparison.Verdict == tryconfig.Safe)
			return a.emit(format, comparison)
		}
		result := tryconfig.Ask(c, change, question)
		a.answer(result.Verdict == tryconfig.Safe)
		return a.emit(format, result)
	}
	return cmd
}

// readConfig passes over the other documents of a file such as kubeadm's.
func (a *app) readConfig(path string, whole *bool) (configchange.Change, error) {
	in, file, err := a.open(path)
	if err != nil {
		return configchange.Change{}, err
	}
	defer file.Close()
	all, err := documents.Reader{Limit: maxConfigBytes}.All(in)
	if err != nil {
		return configchange.Change{}, err
	}
	var found []json.RawMessage
	var other documents.Envelope
	for _, document := range all {
		var envelope documents.Envelope
		_ = json.Unmarshal(document, &envelope) // Parse says what is wrong with such a document.
		if envelope.Kind == "" || envelope.Kind == configchange.Kind {
			found = append(found, document)
		} else {
			other = envelope
		}
	}
	switch {
	case len(found) == 0:
		return configchange.Change{}, fmt.Errorf("reading %s: its kind is %.60q, not %s: give only the kubelet's configuration, "+
			"and a workload with -f", in.Name, other.Kind, configchange.Kind)
	case len(found) > 1:
		return configchange.Change{}, fmt.Errorf("reading %s: it has %d configurations: give one", in.Name, len(found))
	}
	change, err := configchange.Parse(found[0], whole)
	if err != nil {
		return change, fmt.Errorf("reading %s: %w", in.Name, err)
	}
	return change, nil
}
