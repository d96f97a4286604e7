package command

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/internal/render"
)

const formatName = "name"

// podsOutput is the flags by which kubectl get is told how to print.
type podsOutput struct {
	flags     *genericclioptions.PrintFlags
	noHeaders bool
	sortBy    string
	// The rest is set by prepare, and is nil where the flags do not call for it.
	printer printers.ResourcePrinter
	columns *customColumns
	order   *fieldOrder
}

func (o *podsOutput) formats() []string {
	return append([]string{formatWide, formatColumns, formatColumnsFile}, o.flags.AllowedFormats()...)
}

func addPodsOutput(cmd *cobra.Command) *podsOutput {
	o := &podsOutput{flags: genericclioptions.NewPrintFlags("")}
	o.flags.OutputFlagSpecified = func() bool { return *o.flags.OutputFormat != "" }
	formats := o.formats()
	o.flags.TemplatePrinterFlags.AddFlags(cmd)
	cmd.Flags().Lookup("template").Usage = "The `TEMPLATE`, or its file, for -o go-template, jsonpath and their like"
	cmd.Flags().Lookup("allow-missing-template-keys").Usage = "Print nothing for a field that a template names and a pod lacks"
	cmd.Flags().StringVarP(o.flags.OutputFormat, "output", "o", "", "Output format, as for kubectl get: "+strings.Join(formats, ", "))
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Print no header above a table")
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "", "Sort by a `FIELD` of -o json, such as .verdict or .cpuCount")
	completeFlag(cmd, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "sort-by", cobra.FixedCompletions(
		[]string{".metadata.name", ".node", ".workload", ".qos", ".verdict", ".problem", ".cpuCount", ".memory", ".finding.severity"},
		cobra.ShellCompDirectiveNoFileComp,
	))
	return o
}

// prepare checks the flags, so that a mistake in them does not wait for a large cluster to be read.
func (o *podsOutput) prepare() (err error) {
	switch format, argument, _ := strings.Cut(*o.flags.OutputFormat, "="); {
	case o.isTable():
	case format == formatColumns:
		o.columns, err = parseColumns(cmp.Or(argument, o.template()))
	case format == formatColumnsFile:
		o.columns, err = readColumns(cmp.Or(argument, o.template()))
	default:
		o.printer, err = o.flags.ToPrinter()
	}
	if genericclioptions.IsNoCompatiblePrinterError(err) {
		return fmt.Errorf("--output: %q is not one of %s", *o.flags.OutputFormat, strings.Join(o.formats(), ", "))
	}
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if o.sortBy == "" {
		return nil
	}
	if o.order, err = newFieldOrder(o.sortBy); err != nil {
		return fmt.Errorf("--sort-by: %w", err)
	}
	return nil
}

func (o *podsOutput) isTable() bool {
	format := *o.flags.OutputFormat
	return format == formatWide || format == "" && o.template() == ""
}

func (o *podsOutput) template() string { return *o.flags.TemplatePrinterFlags.TemplateArgument }

// podItem is a pod's row as an object of a list.
type podItem struct {
	metav1.TypeMeta `json:",inline"`
	*pods.Pod
}

func itemOf(pod *pods.Pod) podItem {
	return podItem{metav1.TypeMeta{APIVersion: snapshot.Group + "/v1alpha1", Kind: "PodPinning"}, pod}
}

// printPods follows kubectl get: one pod that was asked for by name is printed alone, and anything else as a list.
func (a *app) printPods(o *podsOutput, shown []*pods.Pod, selection *cluster.PodSelection) error {
	if o.order != nil {
		var err error
		if shown, err = o.order.sorted(shown); err != nil {
			return fmt.Errorf("--sort-by: %w", err)
		}
	}
	format := &cli.Choice{Value: strings.ToLower(*o.flags.OutputFormat)}
	isAlone := len(selection.Names) == 1 && len(shown) == 1
	switch {
	case o.isTable():
		return a.emit(format, pods.Table{Pods: shown, WithNamespace: selection.Namespace == "", NoHeaders: o.noHeaders})
	case format.IsData() && isAlone:
		// JSON and YAML are encoded as for every other command, which is safe for a terminal and loses nothing.
		text, err := cli.Encode(format, itemOf(shown[0]))
		return cmp.Or(err, a.print(text))
	case format.IsData():
		return printList(a.Out, format, shown)
	}
	objects, err := objectsOf(shown, format.Value == formatName)
	if err != nil {
		return err
	}
	if o.columns != nil {
		text, err := o.columns.format(objects, o.noHeaders)
		return cmp.Or(err, a.print(text))
	}
	return a.printObjects(o.printer, objects, isAlone)
}

func (a *app) printObjects(printer printers.ResourcePrinter, objects []unstructured.Unstructured, isAlone bool) (err error) {
	out := bufio.NewWriter(a.Out)
	if isAlone {
		err = printer.PrintObj(&objects[0], out)
	} else {
		list := &unstructured.UnstructuredList{Items: objects}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("List"))
		err = printer.PrintObj(list, out)
	}
	if err != nil {
		// The library goes on to quote every object.
		cause, _, _ := strings.Cut(err.Error(), ". Printing more information")
		return fmt.Errorf("%s: -o json shows the fields", cause)
	}
	return out.Flush()
}

// objectsOf returns the pods as kubectl's printers take them. With asNames, they are named as the pods themselves, so that
// the output can be given to kubectl.
func objectsOf(shown []*pods.Pod, asNames bool) ([]unstructured.Unstructured, error) {
	objects := make([]unstructured.Unstructured, len(shown))
	faults := make([]error, len(shown))
	cluster.InParallel(len(shown), func(i int) {
		if asNames {
			objects[i].SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
			objects[i].SetName(render.Text(shown[i].Metadata.Name))
		} else {
			objects[i].Object, faults[i] = fieldsOf(shown[i])
		}
	})
	return objects, cmp.Or(faults...)
}

// fieldsOf returns the fields of the pod's JSON, with all text made safe for a terminal.
func fieldsOf(pod *pods.Pod) (fields map[string]any, err error) {
	err = utiljson.Unmarshal(plainjson.Encode(itemOf(pod)), &fields)
	makeSafe(fields)
	return fields, err
}

func makeSafe(value any) any {
	switch value := value.(type) {
	case string:
		return render.Text(value)
	case []any:
		for i := range value {
			value[i] = makeSafe(value[i])
		}
	case map[string]any:
		for key, member := range value {
			if safe := render.Text(key); safe != key {
				delete(value, key)
				key = safe
			}
			value[key] = makeSafe(member)
		}
	}
	return value
}
