package command

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query/pods"
)

// podsAtOnce is how many pods are encoded before any is printed. The YAML library takes about 40 KiB for each pod of a document.
const podsAtOnce = 1024

// listLayout is the text around the items of a List, as the encoders would print it.
type listLayout struct {
	// empty is the whole of a List without items.
	empty string
	// start and end enclose the items, and between parts them.
	start, between, end string
	// firstIndent is for an item's first line, and indent for its others.
	firstIndent, indent string
}

func layoutOf(format *cli.Choice) listLayout {
	if format.Value == cli.YAML {
		return listLayout{
			empty: "apiVersion: v1\nitems: []\nkind: List\n",
			start: "apiVersion: v1\nitems:\n", between: "\n", end: "\nkind: List\n",
			firstIndent: "- ", indent: "  ",
		}
	}
	const head = "{\n  \"kind\": \"List\",\n  \"apiVersion\": \"v1\",\n  \"items\": ["
	return listLayout{
		empty: head + "]\n}\n",
		start: head + "\n", between: ",\n", end: "\n  ]\n}\n",
		firstIndent: "    ", indent: "    ",
	}
}

// printList prints the pods as a List in JSON or YAML. It encodes each on its own, so that its memory does not grow with them.
func printList(to io.Writer, format *cli.Choice, shown []*pods.Pod) error {
	layout := layoutOf(format)
	out := bufio.NewWriter(to)
	before, end := layout.start, layout.empty
	for some := range slices.Chunk(shown, podsAtOnce) {
		texts, faults := make([]string, len(some)), make([]error, len(some))
		cluster.InParallel(len(some), func(i int) { texts[i], faults[i] = cli.Encode(format, itemOf(some[i])) })
		if err := cmp.Or(faults...); err != nil {
			return err
		}
		for _, text := range texts {
			fmt.Fprint(out, before, layout.firstIndent, strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+layout.indent))
			before, end = layout.between, layout.end
		}
	}
	fmt.Fprint(out, end)
	return out.Flush()
}
