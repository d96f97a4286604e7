package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/reporterplugin"
	"github.com/numascout/numascout/test/fixture"
)

func TestReport(t *testing.T) {
	root := fixture.Machine(t)
	link := func(width string) []cnr.Attribute {
		return []cnr.Attribute{{Name: "example.com/pcie-link", Value: width}}
	}
	want := reporterplugin.Report{
		Labels: map[string]string{"example.com/pcie-links-full": "true"},
		Zones: []cnr.Zone{
			{Type: cnr.ZoneNIC, Name: "0000:41:00.0", Attributes: link("x1 of x1")},
			{Type: cnr.ZoneStorage, Name: "0000:81:00.0", Attributes: link("x1 of x1")},
		},
		Conditions: []cnr.Condition{{Type: "PCIeLinksFull", Status: "True", Reason: "AllLanesInUse"}},
	}
	check := func() {
		t.Helper()
		got, err := report(os.DirFS(root))
		fixture.Must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	check()

	fixture.Write(t, filepath.Join(root, pciDevices, "0000:81:00.0", "max_link_width"), []byte("4\n"))
	want.Labels["example.com/pcie-links-full"], want.Zones[1].Attributes = "false", link("x1 of x4")
	want.Conditions[0] = cnr.Condition{
		Type:    "PCIeLinksFull",
		Status:  "False",
		Reason:  "LanesUnused",
		Message: "0000:81:00.0 runs at x1 of x4",
	}
	check()
}
