package command

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/render/cluster"
)

const formatWide = "wide"

func addFormat(cmd *cobra.Command) *cli.Choice {
	return cli.AddChoice(cmd, "output", "o", "Output format", cli.JSON, cli.YAML, formatWide)
}

// emit prints the value as JSON or YAML, or else what draw puts on a page.
func emit[T any](a *app, format *cli.Choice, value T, draw func(*cluster.Page)) error {
	text, err := formatted(a, format, value, draw)
	if err == nil {
		_, err = io.WriteString(a.Out, text)
	}
	if err != nil {
		return fmt.Errorf("printing the answer: %w", err)
	}
	return nil
}

func formatted[T any](a *app, format *cli.Choice, value T, draw func(*cluster.Page)) (string, error) {
	if format.IsData() {
		return cli.Encode(format, value)
	}
	page := &cluster.Page{}
	page.Wide = format.Value == formatWide
	page.Options, _ = cli.Terminal(a.Out)
	draw(page)
	return page.String(), nil
}
