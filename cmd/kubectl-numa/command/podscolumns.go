package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
)

// These two formats are not in cli-runtime. Their package, k8s.io/kubectl/pkg/cmd/get, would more than double the work with
// which every command starts, since it unpacks kubectl's translations.
const (
	formatColumns     = "custom-columns"
	formatColumnsFile = "custom-columns-file"
)

// fieldPath is a JSONPath as kubectl takes it for a column or for --sort-by: the braces and the first dot are optional.
type fieldPath struct{ parsed *jsonpath.JSONPath }

func parseFieldPath(text string) (fieldPath, error) {
	bare := strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}"), ".")
	path := fieldPath{jsonpath.New(text).AllowMissingKeys(true)}
	if bare == "" || strings.ContainsAny(bare, "{}") {
		return path, fmt.Errorf("%q is not a path such as .metadata.name", text)
	}
	if err := path.parsed.Parse("{." + bare + "}"); err != nil {
		return path, fmt.Errorf("%q is not a path such as .metadata.name: %w", text, err)
	}
	return path, nil
}

// valuesIn returns nothing if the object lacks the field.
func (p fieldPath) valuesIn(object map[string]any) (values []any, err error) {
	results, err := p.parsed.FindResults(object)
	for _, result := range results {
		for _, value := range result {
			values = append(values, value.Interface())
		}
	}
	return values, err
}

// customColumns is a table whose columns the user has chosen.
type customColumns struct {
	headers []string
	paths   []fieldPath
}

func (c *customColumns) add(header, path string) error {
	parsed, err := parseFieldPath(path)
	c.headers = append(c.headers, header)
	c.paths = append(c.paths, parsed)
	return err
}

// parseColumns takes HEADER:PATH,HEADER:PATH.
func parseColumns(text string) (*customColumns, error) {
	columns := &customColumns{}
	for column := range strings.SplitSeq(text, ",") {
		header, path, hasPath := strings.Cut(column, ":")
		if !hasPath {
			return nil, fmt.Errorf("%q is not HEADER:PATH, as in %s=NAME:.metadata.name,CPUS:.cpus", column, formatColumns)
		}
		if err := columns.add(header, path); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// readColumns takes a file with a line of headers, and a line of paths.
func readColumns(file string) (*customColumns, error) {
	if file == "" {
		return nil, errors.New("name the file, as in " + formatColumnsFile + "=columns.txt")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	const byteOrderMark = "\ufeff"
	firstLine, rest, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(content), byteOrderMark)), "\n")
	headers, paths := strings.Fields(firstLine), strings.Fields(rest)
	if len(headers) == 0 || len(headers) != len(paths) {
		return nil, fmt.Errorf("%s must be UTF-8, with a line of headers and then a line with a path for each", file)
	}
	columns := &customColumns{}
	for i, header := range headers {
		if err := columns.add(header, paths[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return columns, nil
}

func (c *customColumns) format(objects []unstructured.Unstructured, noHeaders bool) (string, error) {
	table := &render.Table{}
	if !noHeaders {
		table.Add(c.headers...)
	}
	cells := make([]string, len(c.paths))
	for _, object := range objects {
		for i, path := range c.paths {
			values, err := path.valuesIn(object.Object)
			if err != nil {
				return "", fmt.Errorf("column %s: %w", c.headers[i], err)
			}
			cells[i] = cmp.Or(strings.Join(query.Strings(values), ","), "<none>")
		}
		table.Add(cells...)
	}
	var page render.Page
	page.UnwrappedTable(table)
	return page.String(), nil
}
