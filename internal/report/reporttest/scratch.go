// Package reporttest checks that the work which report.Build saves changes none of its results.
package reporttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet/codec"
)

// Follower follows one agent's Builds, which must have no sample of usage, device zone or reporter plugin.
// The zero value is a fresh start.
type Follower struct {
	previous report.State
	encoder  codec.Encoder
}

// Check returns an error unless what Build made of the observation equals the computation from scratch.
func (f *Follower) Check(seen report.Observation, now time.Time, state report.State, built report.Report) error {
	wantState, want := report.Build(f.withoutShortcuts(), seen, now)
	f.previous = state
	type comparison struct {
		name      string
		want, got []byte
	}
	parts := []comparison{
		{"the ledger", plainjson.Encode(wantState.Ledger), plainjson.Encode(state.Ledger)},
		{"the counted pods", plainjson.Encode(want.Counted), plainjson.Encode(built.Counted)},
		{"the time to recheck", plainjson.Encode(want.Recheck), plainjson.Encode(built.Recheck)},
	}
	if built.CNR != nil {
		got := built.CNR.Encode(&f.encoder)
		parts = append(parts, comparison{"the CustomNodeResource", plainjson.Encode(codec.ToCNR(want.Node)), plainjson.Encode(got)})
	}
	if built.NRT != nil && want.Node.Allocations != nil {
		totals, _ := want.Node.ZoneTotals()
		fresh := nrt.FromNode(want.Node, nrt.Zones(want.Node.Machine, totals), want.Counted, seen.Settings.InformerMode)
		if got := plainjson.Encode(built.NRT); !bytes.Equal(got, plainjson.Encode(nrt.WithNothingAvailable(fresh))) {
			parts = append(parts, comparison{"the NodeResourceTopology", plainjson.Encode(fresh), got})
		}
	}
	for _, part := range parts {
		if !bytes.Equal(part.want, part.got) {
			return fmt.Errorf("%s is\n%s\nand from scratch it is\n%s", part.name, part.got, part.want)
		}
	}
	return nil
}

// withoutShortcuts returns the previous State with its pods as a capture keeps them, so that none is carried over.
func (f *Follower) withoutShortcuts() report.State {
	state := f.previous
	state.Ledger.Pods = nil
	// Any pod that this lost would show as a difference.
	_ = json.Unmarshal(plainjson.Encode(f.previous.Ledger.Pods), &state.Ledger.Pods)
	return state
}
