//go:build bench

package bench_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/test/fakeplugin"
	"github.com/numascout/numascout/test/fixture"
)

// faultyPlugins returns a directory with one plugin that works, and one each that hangs, sends bad JSON and floods.
func faultyPlugins(b *testing.B) string {
	dir := fixture.SocketDir(b)
	fakeplugin.Start(b, dir, "works", fakeplugin.Answer("Metadata.Labels", `{"example.com/rack": "r7"}`))
	fakeplugin.Start(b, dir, "hangs", nil)
	fakeplugin.Start(b, dir, "garbles", fakeplugin.Answer("Spec.Taints", `[{`))
	flooder := fakeplugin.Start(b, dir, "floods", fakeplugin.Answer())
	ctx := b.Context()
	go func() {
		for i := 0; flooder.Push(ctx, fakeplugin.Answer("Metadata.Labels", fmt.Sprintf(`{"example.com/count": "%d"}`, i))); i++ {
		}
	}()
	return dir
}
