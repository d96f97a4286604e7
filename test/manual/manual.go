// Package manual keeps the README and docs/ true. It runs their examples, and writes the pages that follow from the
// code. Its own tests check the links. `make manual` runs every test that uses it, with -update.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/test/fixture"
)

// Pages returns the paths of the README and of every page below docs/.
func Pages(t *testing.T) []string {
	t.Helper()
	pages := []string{fixture.Path("README.md")}
	fixture.Must(t, filepath.WalkDir(fixture.Path("docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	return pages
}

// Expect fails unless the page has this text. With update, it rewrites the page instead.
func Expect(t *testing.T, page, text string, update bool) {
	t.Helper()
	written, err := os.ReadFile(page)
	if !os.IsNotExist(err) {
		fixture.Must(t, err)
	}
	switch diff := cmp.Diff(string(written), text); {
	case diff == "":
	case update:
		fixture.Must(t, os.WriteFile(page, []byte(text), 0o644))
	default:
		t.Errorf("%s is out of date: run `make manual` (-written +actual):\n%s", page, diff)
	}
}

// RunExamples runs each line of the manual that starts with "$ " and the program, and compares what stands below it.
// An example that goes on with "$ echo $?" also shows the exit status, and one that does not must not end in an error.
// The examples run in a directory that has only a copy of examples/.
func RunExamples(t *testing.T, program string, update bool, run func(arguments string) (printed string, status int)) {
	t.Helper()
	const showStatus = "$ echo $?\n"
	const errorStatus = 2
	example := regexp.MustCompile(`(?m)^\$ ` + program + " (.*)\n(?:(?:[^$`\n].*)?\n)*(" + regexp.QuoteMeta(showStatus) + `\d*\n)?`)
	for _, page := range Pages(t) {
		// Each page has its own directory, so that no example depends on a file that another page writes.
		directory := t.TempDir()
		fixture.Must(t, os.CopyFS(filepath.Join(directory, "examples"), os.DirFS(fixture.Path("examples"))))
		t.Chdir(directory)
		actual := example.ReplaceAllStringFunc(string(fixture.Read(t, page)), func(block string) string {
			match := example.FindStringSubmatch(block)
			arguments, showsStatus := match[1], match[2] != ""
			printed, status := run(arguments)
			if showsStatus {
				printed += fmt.Sprintln(showStatus + fmt.Sprint(status))
			} else if status == errorStatus {
				t.Errorf("%s: %s %s fails: %s", page, program, arguments, printed)
			}
			return fmt.Sprintf("$ %s %s\n%s", program, arguments, printed)
		})
		Expect(t, page, actual, update)
	}
}

// Row returns one row of a Markdown table.
func Row(cells ...string) string {
	escape := strings.NewReplacer("|", `\|`)
	row := "|"
	for _, cell := range cells {
		row += " " + escape.Replace(cell) + " |"
	}
	return row + "\n"
}
