// Command plugin is a reporter plugin that publishes the width of each GPU's, network card's and
// NVMe drive's PCIe link. A card in the wrong slot, or badly seated, runs on fewer lanes than it
// has, and nothing else in Kubernetes shows that.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	api "github.com/numascout/numascout/api/reporterplugin"
	"github.com/numascout/numascout/reporterplugin"
)

func main() {
	dir := flag.String("dir", api.DefaultDirectory, "the agent's plugins.directory")
	hostRoot := flag.String("host-root", "/", "the directory that holds sys/")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := reporterplugin.Plugin{
		Name:   "pcie-links",
		Report: func(context.Context) (reporterplugin.Report, error) { return report(os.DirFS(*hostRoot)) },
	}.Serve(ctx, *dir)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
