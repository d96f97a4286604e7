package command

import (
	"flag"
	"testing"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/manual"
)

var update = flag.Bool("update", false, "rewrite the manual's page of commands")

func TestTheManualHasEveryCommand(t *testing.T) {
	const introduction = "`--help` gives examples of each, and [another page](kubectl-numa.md) says how to read the answers.\n" +
		"All of kubectl's connection flags work, such as `--as`. There are also `version` and `completion`."
	a := &app{kube: genericclioptions.NewConfigFlags(true)}
	manual.Expect(t, fixture.Path("docs", "reference", "commands.md"), manual.Commands(a.root(""), introduction), *update)
}
