package manual

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/numascout/numascout/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the page of chart values")

func TestTheManualHasTheChartsValues(t *testing.T) {
	var values yaml.Node
	fixture.Must(t, yaml.Unmarshal(fixture.Read(t, fixture.Path("deploy", "chart", "values.yaml")), &values))
	page := "# Chart values\n\n<!-- Generated from deploy/chart/values.yaml by `make manual`. -->\n\n" +
		"Helm refuses a misspelt value. Those without a description are the usual ones of a chart.\n\n" +
		Row("Value", "Default", "Meaning") + Row("---", "---", "---") + valueRows(t, "", values.Content[0])
	Expect(t, fixture.Path("docs", "reference", "chart-values.md"), page, *update)
}

// valueRows gives each key a row. A map is one value, unless a key inside it has a comment.
func valueRows(t *testing.T, prefix string, mapping *yaml.Node) string {
	var rows strings.Builder
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		name := prefix + key.Value
		if !slices.ContainsFunc(value.Content, hasComment) {
			rows.WriteString(Row("`"+name+"`", "`"+oneLine(t, value)+"`", meaning(key)))
			continue
		}
		if key.HeadComment != "" {
			rows.WriteString(Row("`"+name+"`", "", meaning(key)))
		}
		rows.WriteString(valueRows(t, name+".", value))
	}
	return rows.String()
}

func hasComment(node *yaml.Node) bool {
	return node.HeadComment != "" || slices.ContainsFunc(node.Content, hasComment)
}

func oneLine(t *testing.T, value *yaml.Node) string {
	if value.Kind != yaml.ScalarNode {
		value.Style = yaml.FlowStyle
	}
	text, err := yaml.Marshal(value)
	fixture.Must(t, err)
	return strings.Join(strings.Fields(string(text)), " ")
}

// meaning is the first paragraph of a key's comment, with each page that it names as a link.
func meaning(key *yaml.Node) string {
	paragraph, _, _ := strings.Cut(key.HeadComment, "\n#\n")
	text := strings.Join(strings.Fields(regexp.MustCompile(`(?m)^#`).ReplaceAllString(paragraph, "")), " ")
	return regexp.MustCompile(`docs/([\w/-]+\.md(#[\w-]+)?)`).ReplaceAllString(text, "[$1](../$1)")
}
