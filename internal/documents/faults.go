package documents

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
)

// This file names what is wrong with a YAML document, and finds the faults that its parser passes over.

const noBreakSpace = "\u00a0"

// yamlSyntaxError is a fault for which no better cause was found than the parser's.
type yamlSyntaxError struct{ error }

func (e yamlSyntaxError) Error() string {
	return "it is neither plain JSON nor YAML indented with spaces: " + e.error.Error()
}

func explainSyntax(document []byte, err error) error {
	if fault := findNoBreakSpace(document); fault != nil {
		return fault
	}
	if bytes.HasPrefix(document, []byte("```")) || bytes.Contains(document, []byte("\n```")) {
		return errors.New("it has a code fence of Markdown: remove the lines that start with ```")
	}
	if bytes.Contains(document, []byte("{{")) {
		return fmt.Errorf("it is not valid YAML (if it is a template, render it first, as with helm template): %w", err)
	}
	if strings.Contains(err.Error(), "mapping values are not allowed") {
		err = fmt.Errorf("%w: check the indentation there, and put quotes around a value that has a colon", err)
	}
	return yamlSyntaxError{err}
}

// findNoBreakSpace looks in the indentation, and after a dash or a key. Text that is copied from a web page has them.
func findNoBreakSpace(document []byte) error {
	at := regexp.MustCompile(`(?m)^[ \t-]*(?:[\w./-]+:)?` + noBreakSpace).FindIndex(document)
	if at == nil {
		return nil
	}
	line := 1 + bytes.Count(document[:at[0]], []byte("\n"))
	return fmt.Errorf("line %d has a no-break space (U+00A0) where YAML needs a plain space: replace each of them", line)
}

// checkWhole fails if the JSON that a document was converted to is not what the document says.
func checkWhole(document, converted []byte) error {
	// An indentation of no-break spaces becomes part of a key. At the start of a line of text they are harmless.
	if bytes.Contains(converted, []byte(noBreakSpace)) && regexp.MustCompile(`[{,]"-?`+noBreakSpace+`[^"]*":`).Match(converted) {
		if fault := findNoBreakSpace(document); fault != nil {
			return fault
		}
	}
	switch {
	case !mayEndEarly(document) || !hasMoreThanOneValue(document):
		return nil
	case hasOddLineEnd(document):
		return errOddLineEnds(document)
	}
	return errors.New("kubectl would read only its start, and drop the rest: put --- on a line between two objects, " +
		"and indent no line less than the first")
}

// mayEndEarly spares the usual document a second parse. A mapping or a list that starts in the first column lasts
// until a line that starts with a marker.
func mayEndEarly(document []byte) bool {
	if hasOddLineEnd(document) || bytes.Contains(document, []byte("\n...")) || bytes.Contains(document, []byte("\n%")) {
		return true
	}
	for line := range bytes.Lines(document) {
		content := bytes.TrimLeft(line, " \n")
		if len(content) == 0 || content[0] == '#' || string(line) == "---\n" {
			continue
		}
		return !bytes.HasPrefix(line, []byte("- ")) && !bytes.HasPrefix(line, []byte("apiVersion: ")) &&
			!bytes.HasPrefix(line, []byte("kind: "))
	}
	return false
}

// hasMoreThanOneValue is true if anything but empty documents follows the first one, at which kubectl's parser stops.
func hasMoreThanOneValue(document []byte) bool {
	decoder := yamlv2.NewDecoder(bytes.NewReader(document))
	for isFirst := true; ; isFirst = false {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return !errors.Is(err, io.EOF)
		}
		if !isFirst && value != nil {
			return true
		}
	}
}

// hasOddLineEnd looks for what ends a line in YAML, and not for kubectl when it splits a file into documents.
func hasOddLineEnd(text []byte) bool {
	return slices.ContainsFunc([]string{"\r", "\u0085", "\u2028", "\u2029"}, func(end string) bool {
		return bytes.Contains(text, []byte(end))
	})
}

func errOddLineEnds(text []byte) error {
	end := "a Unicode line separator"
	if bytes.Contains(withoutLineEnd(text), []byte("\r")) {
		end = "a bare carriage return (CR)"
	}
	return fmt.Errorf("its lines end in %s, so kubectl would not read all of it: save it with LF or CRLF line ends", end)
}
