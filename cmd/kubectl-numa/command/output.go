package command

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/render/cluster"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

func addChoice(cmd *cobra.Command, name, shorthand, usage string, words ...string) *choice {
	c := &choice{words: words}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(words, ", "))
	completeWords(cmd, name, words...)
	return c
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.words, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	c.value = value
	return nil
}

const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
)

func addFormat(cmd *cobra.Command) *choice {
	return addChoice(cmd, "output", "o", "Output format", formatJSON, formatYAML, formatWide)
}

// terminal returns the output's width, if it is a terminal.
func (a *app) terminal() (width int, is bool) {
	file, is := a.Out.(*os.File)
	if !is {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

// emit prints the value as JSON or YAML, or else what draw puts on a page.
func emit[T any](a *app, format *choice, value T, draw func(*cluster.Page)) error {
	text, err := formatted(a, format, value, draw)
	if err == nil {
		_, err = io.WriteString(a.Out, text)
	}
	if err != nil {
		return fmt.Errorf("printing the answer: %w", err)
	}
	return nil
}

func formatted[T any](a *app, format *choice, value T, draw func(*cluster.Page)) (string, error) {
	if format.value != formatJSON && format.value != formatYAML {
		page := &cluster.Page{Wide: format.value == formatWide}
		if width, is := a.terminal(); is {
			page.Width, page.Color = width, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		}
		draw(page)
		return page.String(), nil
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return "", err
	}
	text := escapeUnprintable(string(data)) + "\n"
	if format.value == formatJSON {
		return text, nil
	}
	data, err = yaml.JSONToYAML([]byte(text))
	return string(data), err
}

// escapeUnprintable spells out the characters that JSON allows and a terminal would act on.
func escapeUnprintable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}
