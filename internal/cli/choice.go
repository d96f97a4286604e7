// Package cli is what both commands share: how they take a format, and how they print.
package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Choice is a flag that takes one of a few words.
type Choice struct {
	// Value is empty unless the flag was given.
	Value string
	words []string
}

// AddChoice adds the flag, and its completion.
func AddChoice(cmd *cobra.Command, name, shorthand, usage string, words ...string) *Choice {
	c := &Choice{words: words}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(words, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(
		name,
		cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp),
	))
	return c
}

func (c *Choice) String() string { return c.Value }

// Type implements pflag.Value.
func (c *Choice) Type() string { return "string" }

// Set implements pflag.Value.
func (c *Choice) Set(value string) error {
	if !slices.Contains(c.words, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	c.Value = value
	return nil
}
