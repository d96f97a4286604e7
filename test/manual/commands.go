package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands returns the reference page of a program, with the introduction below its title. A flag that several
// commands have with the same meaning is described once.
func Commands(root *cobra.Command, introduction string) string {
	commands := commandsBelow(root)
	users := map[string]int{}
	for _, command := range commands {
		for _, flag := range visibleFlags(command.LocalNonPersistentFlags()) {
			users[describeFlag(flag)]++
		}
	}

	var page strings.Builder
	fmt.Fprintf(&page, "# Commands of %s\n\n<!-- Generated from the code by `make manual`. -->\n\n%s\n", root.DisplayName(), introduction)
	if global := visibleFlags(root.PersistentFlags()); len(global) > 0 {
		page.WriteString("\nEvery command takes these flags:\n\n")
		for _, flag := range global {
			page.WriteString(describeFlag(flag))
		}
	}
	var shared []string
	for _, command := range commands {
		var own, sharedNames []string
		for _, flag := range visibleFlags(command.LocalNonPersistentFlags()) {
			if description := describeFlag(flag); users[description] == 1 {
				own = append(own, description)
			} else {
				shared = append(shared, description)
				sharedNames = append(sharedNames, "`--"+flag.Name+"`")
			}
		}
		usage := strings.TrimSuffix(command.UseLine(), " [flags]")
		name := strings.TrimPrefix(command.CommandPath(), root.DisplayName()+" ")
		fmt.Fprintf(&page, "\n## %s\n\n`%s`: %s.\n", name, usage, command.Short)
		if len(sharedNames) > 0 {
			own = append(own, "- [Shared](#shared-flags): "+strings.Join(sharedNames, ", ")+"\n")
		}
		if len(own) > 0 {
			page.WriteString("\n" + strings.Join(own, ""))
		}
	}
	slices.Sort(shared)
	page.WriteString("\n## Shared flags\n\n" + strings.Join(slices.Compact(shared), ""))
	return page.String()
}

// commandsBelow returns the commands that do something, without those that every program has.
func commandsBelow(parent *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	for _, command := range parent.Commands() {
		switch {
		case command.Hidden || slices.Contains([]string{"help", "completion", "version"}, command.Name()):
		case command.HasSubCommands():
			commands = append(commands, commandsBelow(command)...)
		default:
			commands = append(commands, command)
		}
	}
	return commands
}

func visibleFlags(set *pflag.FlagSet) []*pflag.Flag {
	var flags []*pflag.Flag
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

// describeFlag returns an item of a Markdown list.
func describeFlag(flag *pflag.Flag) string {
	spelling := "--" + flag.Name
	if flag.Shorthand != "" {
		spelling += ", -" + flag.Shorthand
	}
	argument, usage := pflag.UnquoteUsage(flag)
	if strings.Contains(flag.Usage, "`") {
		spelling += " " + argument
	}
	if !slices.Contains([]string{"", "false", "0", "[]"}, flag.DefValue) {
		usage += " (default `" + flag.DefValue + "`)"
	}
	return fmt.Sprintf("- `%s`: %s\n", spelling, usage)
}
