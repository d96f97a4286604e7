//go:build bench

// Package bench_test runs the real binary against a real API server, and prints each figure beside
// its target. docs/reference/figures.md has the method.
package bench_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/numascout/numascout/test/rig"
)

var cluster *rig.Cluster

func TestMain(m *testing.M) {
	if socket := os.Getenv(barePollerVariable); socket != "" {
		pollBarely(socket)
	}
	if socket := os.Getenv(barePublisherVariable); socket != "" {
		if err := publishBarely(socket, os.Args[1]); err != nil {
			panic(err)
		}
		return
	}
	os.Exit(rig.Main(m, &cluster))
}

// figure prints a measurement beside its target, if it has one. A miss is told and fails nothing.
func figure(name string, value, target float64, unit string) {
	verdict := ""
	if target > 0 && value <= target {
		verdict = fmt.Sprintf("target %.4g: met", target)
	} else if target > 0 {
		verdict = fmt.Sprintf("target %.4g: MISSED by %.0f%%", target, 100*(value/target-1))
	}
	fmt.Printf("    %-58s %9.4g %-9s %s\n", name, value, unit, verdict)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
