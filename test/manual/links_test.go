package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/fixture"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	// The character before "docs/" tells a page of ours from a part of another project's address.
	mention = regexp.MustCompile(`(?:^|[^/\w])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// sourceFiles returns the repository's files that have one of these extensions.
func sourceFiles(t *testing.T, extensions ...string) []string {
	var files []string
	fixture.Must(t, filepath.WalkDir(fixture.Path(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "bin", "dist"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && slices.Contains(extensions, filepath.Ext(path)):
			files = append(files, path)
		}
		return nil
	}))
	return files
}

func prose(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(string(fixture.Read(t, page)), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// follow reports a target that does not exist, and returns its file. The target is relative to the directory.
func follow(t *testing.T, source, directory, target string) string {
	t.Helper()
	name, anchor, _ := strings.Cut(target, "#")
	file := source
	if name != "" {
		file = filepath.Join(directory, name)
	}
	if _, err := os.Stat(file); err != nil {
		t.Errorf("%s names %s, which does not exist", source, target)
	} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
		t.Errorf("%s names %s, which has no such heading", source, target)
	}
	return file
}

func TestTheManualsLinks(t *testing.T) {
	readme := fixture.Path("README.md")
	inReadme := map[string]bool{readme: true}
	for _, page := range sourceFiles(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if target := match[1]; !strings.Contains(target, "://") {
				file := follow(t, page, filepath.Dir(page), target)
				inReadme[file] = inReadme[file] || page == readme
			}
		}
	}
	for _, page := range Pages(t) {
		if !inReadme[page] {
			t.Errorf("the README has no link to %s", page)
		}
	}
}

func TestTheManualHasThePagesThatTheCodeNames(t *testing.T) {
	for _, file := range sourceFiles(t, "", ".go", ".json", ".proto", ".tmpl", ".tpl", ".txt", ".txtar", ".yaml", ".yml") {
		text := string(fixture.Read(t, file))
		if !strings.Contains(text, "docs/") {
			continue
		}
		for _, match := range mention.FindAllStringSubmatch(text, -1) {
			follow(t, file, fixture.Path(), match[1])
		}
	}
}

// RunExamples is called for these two programs only, so any other line behind a prompt would go unchecked.
func TestTheManualHasNoExampleThatIsNotRun(t *testing.T) {
	prompt := regexp.MustCompile(`(?m)^ *\$ .*$`)
	run := regexp.MustCompile(`^\$ (kubectl numa |numascout |echo \$\?$)`)
	for _, page := range Pages(t) {
		for _, line := range prompt.FindAllString(string(fixture.Read(t, page)), -1) {
			if !run.MatchString(line) {
				t.Errorf("%s: no test runs %q", page, line)
			}
		}
	}
}
