package plugin

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/test/manual"
)

// TestTheManualsCommands runs each `$ kubectl numa` line, and compares what stands below it.
func TestTheManualsCommands(t *testing.T) {
	commands := map[string]bool{}
	manual.RunExamples(t, "kubectl numa", *update, func(line string) (string, int) {
		r := numa(t, line)
		commands[strings.Fields(line)[0]] = true
		for printed := range strings.Lines(r.out) {
			// As in kubectl get, a pod has one line however long.
			if len([]rune(printed)) > 81 && !strings.HasPrefix(line, "pods") {
				t.Errorf("%s prints more than 80 columns: %s", line, printed)
			}
		}
		return r.out + r.errOut, r.status
	})
	for _, name := range commandNames {
		if !commands[name] {
			t.Errorf("the manual never runs %s", name)
		}
	}
}

var commandNames = []string{
	"top",
	"pods",
	"describe",
	"findings",
	"fit",
	"why",
	"snapshot",
	"diff",
	"place",
	"can-drain",
	"zones",
	"claim",
	"try-config",
}

func TestEveryHelpHasAnExample(t *testing.T) {
	for _, name := range append([]string{"", "version", "completion", "completion zsh", "help"}, commandNames...) {
		numa(t, name+" --help").expect(t, 0, "Examples:")
	}
	numa(t, "version").expect(t, 0, "kubectl-numa v1.2.3")
}

func TestCompletion(t *testing.T) {
	numa(t, "__complete --from FLEET describe", "").expect(t, 0, "node-1", "pod/etl")
	numa(t, "__complete --from FLEET why", "").expect(t, 0, "deployment/web", "web-7c9-a")
	numa(t, "__complete --from FLEET pods", "deploy/").expect(t, 0, "deploy/web", "etl")
	numa(t, "__complete top --sort-by", "").expect(t, 0, "stranded")
}
