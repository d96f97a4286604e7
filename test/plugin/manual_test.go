package plugin

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/test/fixture"
)

// TestTheManualsCommands runs each `$ kubectl numa` line, and compares what stands below it.
func TestTheManualsCommands(t *testing.T) {
	root, commands := t.TempDir(), map[string]bool{}
	fixture.Must(t, os.CopyFS(root+"/examples", os.DirFS(fixture.Path("examples"))))
	t.Chdir(root)
	session := regexp.MustCompile("(?m)^\\$ kubectl numa (.*)\n(?:(?:[^$`\n].*)?\n)*")
	for _, page := range []string{"README.md", "docs/planning.md", "docs/kubectl-numa.md"} {
		path := fixture.Path(page)
		written := string(fixture.Read(t, path))
		actual := session.ReplaceAllStringFunc(written, func(block string) string {
			line := session.FindStringSubmatch(block)[1]
			r := numa(t, line)
			commands[strings.Fields(line)[0]] = true
			for printed := range strings.Lines(r.out) {
				if len([]rune(printed)) > 81 {
					t.Errorf("%s prints more than 80 columns: %s", line, printed)
				}
			}
			return "$ kubectl numa " + line + "\n" + r.out + r.errOut
		})
		if *update {
			fixture.Must(t, os.WriteFile(path, []byte(actual), 0o644))
		} else if diff := cmp.Diff(written, actual); diff != "" {
			t.Errorf("%s is out of date: run with -update (-written +actual):\n%s", page, diff)
		}
	}
	for _, name := range commandNames {
		if !commands[name] {
			t.Errorf("the manual never runs %s", name)
		}
	}
}

var commandNames = []string{"top", "describe", "findings", "fit", "why", "snapshot", "diff", "place", "can-drain", "zones", "claim"}

func TestEveryHelpHasAnExample(t *testing.T) {
	for _, name := range append([]string{"", "version", "completion", "completion zsh", "help"}, commandNames...) {
		numa(t, name+" --help").expect(t, 0, "Examples:")
	}
	numa(t, "version").expect(t, 0, "kubectl-numa v1.2.3")
}

func TestCompletion(t *testing.T) {
	numa(t, "__complete --from FLEET describe", "").expect(t, 0, "node-1", "pod/etl")
	numa(t, "__complete --from FLEET why", "").expect(t, 0, "deployment/web", "web-7c9-a")
	numa(t, "__complete top --sort-by", "").expect(t, 0, "stranded")
}
