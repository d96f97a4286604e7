package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/numascout/numascout/internal/render"
)

// ClearScreen starts a new frame on a terminal.
const ClearScreen = "\x1b[H\x1b[2J"

// Terminal returns how to draw for out. There is colour only on a terminal.
func Terminal(out io.Writer) (options render.Options, isTerminal bool) {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return options, false
	}
	width, _, _ := term.GetSize(int(file.Fd())) // 0 means the default
	return render.Options{Width: max(width, 0), Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}, true
}
