package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Arguments accepts from least to most arguments. The advice says what to give, since cobra's own message only counts them.
func Arguments(least, most int, advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s needs an argument: %s", cmd.Name(), advice)
		case len(args) <= most:
			return nil
		case args[most] == "true" || args[most] == "false":
			return fmt.Errorf("%s does not take the argument %q: join it to its flag, as in --flag=%s", cmd.Name(), args[most], args[most])
		default:
			return fmt.Errorf("%s does not take the argument %.60q: %s", cmd.Name(), args[most], advice)
		}
	}
}

// NoArguments is for a command that has only flags. Cobra's own message would call the argument an unknown command.
func NoArguments(cmd *cobra.Command, args []string) error {
	return Arguments(0, 0, "see "+cmd.CommandPath()+" --help")(cmd, args)
}
