package cli

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/test/fixture"
)

func TestColourAndWidthComeOnlyFromATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	fixture.Must(t, err)
	defer terminal.Close()
	fixture.Must(t, unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 132}))
	file, err := os.Create(t.TempDir() + "/out")
	fixture.Must(t, err)
	defer file.Close()
	for _, c := range []struct {
		out           *os.File
		term, noColor string
		want          render.Options
	}{
		{terminal, "xterm", "", render.Options{Color: true, Width: 132}},
		{terminal, "xterm", "1", render.Options{Width: 132}},
		{terminal, "dumb", "", render.Options{Width: 132}},
		{file, "xterm", "", render.Options{}},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		if got, isTerminal := Terminal(c.out); got != c.want || isTerminal != (c.out == terminal) {
			t.Errorf("%s, TERM=%s, NO_COLOR=%s: got %+v, %v", c.out.Name(), c.term, c.noColor, got, isTerminal)
		}
	}
}
