package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func fullBase() Settings {
	s := Defaults()
	s.Taints.Drift = false
	s.Findings.RemoteMemoryPercent = 25
	s.Findings.Silenced = []kubelet.FindingKind{kubelet.SharedCore, kubelet.Stranded}
	s.NodeMetrics.Enabled, s.NodeMetrics.MinInterval.Duration = true, 90*time.Second
	s.DeviceZones = map[kubelet.Resource]cnr.ZoneType{"nvidia.com/gpu": "GPU"}
	s.Plugins = Plugins{"/var/lib/katalyst/plugin-socks", map[string]int{"pcie-links": 10}}
	return s
}

func TestOneOverrideIsLaidOverTheBase(t *testing.T) {
	file, expiry := mustParse(t, fullText(t)), time.Date(2099, 1, 31, 18, 0, 0, 0, time.UTC)
	both := labels.Set{"pool": "fpga", "canary": ""}
	canary := func(r *Resolved) {
		r.Override, r.Settings.Objects.NodeResourceTopology = "canary", false
		clear(r.Settings.DeviceZones)
	}
	for _, test := range []struct {
		name, node string
		labels     labels.Set
		at         time.Time
		change     func(*Resolved)
	}{
		{"no match", "n", labels.Set{"pool": "web"}, now, func(*Resolved) {}},
		{"maps merge and lists replace", "n", labels.Set{"pool": "mixed"}, now, func(r *Resolved) {
			r.Override, r.Settings.DeviceZones["example.com/fpga"] = "fpga-pool", "FPGA"
			r.Settings.Findings.Silenced = []kubelet.FindingKind{kubelet.Misaligned}
		}},
		{"the highest priority alone", "n", both, now, canary},
		{"a name beats selectors", "worker-7", both, expiry.Add(-time.Second), func(r *Resolved) {
			r.Override, r.Expires, r.Settings.Taints.Stale = "incident", expiry, false
		}},
		{"until it expires", "worker-7", both, expiry, canary},
	} {
		want := Resolved{Settings: fullBase()}
		test.change(&want)
		got, err := file.Resolve(test.node, test.labels, test.at)
		fixture.Must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", test.name, diff)
		}
		if same := got.Settings.Hash() == fullBase().Hash(); same != (want.Override == "") {
			t.Errorf("%s: the hash is that of the base: %v", test.name, same)
		}
		clear(got.Settings.Plugins.Priorities) // must not reach the next result
	}
}

func TestNilFileGivesTheDefaults(t *testing.T) {
	var file *File
	if got, err := file.Resolve(
		"n",
		nil,
		now,
	); err != nil || !cmp.Equal(got, Resolved{Settings: Defaults()}) ||
		file.NeedsLabels() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func byLabel(name, selector string, priority int) string {
	return fmt.Sprintf("- {name: %s, nodeLabelSelector: %q, priority: %d, settings: {}}\n", name, selector, priority)
}

func byName(name string, lasts time.Duration) string {
	return fmt.Sprintf(
		"- {name: %s, nodeNames: [web], expires: %q, settings: {}}\n",
		name,
		now.Add(lasts).Format(time.RFC3339),
	)
}

func withOverrides(t *testing.T, entries ...string) *File {
	t.Helper()
	return mustParse(t, head+"overrides:\n"+strings.Join(entries, ""))
}

func TestTieOfSelectorsNamesBoth(t *testing.T) {
	file := withOverrides(t, byLabel("first", "a", -1), byLabel("second", "b", -1), byLabel("above", "c", 0))
	if _, err := file.Resolve(
		"n",
		labels.Set{"a": "", "b": ""},
		now,
	); !strings.Contains(
		fmt.Sprint(err),
		`"first" and "second"`,
	) {
		t.Errorf("got %v", err)
	}
	if got, err := file.Resolve(
		"n",
		labels.Set{"a": "", "b": "", "c": ""},
		now,
	); err != nil || got.Override != "above" ||
		!file.NeedsLabels() {
		t.Errorf("a tie below the winner gave %+v, %v", got, err)
	}
}

func TestTieOfNamesEndsAtTheFirstExpiry(t *testing.T) {
	file := withOverrides(t, byName("long", 2*time.Hour), byName("short", time.Hour))
	tied, err := file.Resolve("web", nil, now)
	if _, reviewErr := file.Review(
		now,
	); !strings.Contains(fmt.Sprint(err), `"long" and "short"`) ||
		fmt.Sprint(reviewErr) != err.Error() {
		t.Errorf("Resolve gave %v, and Review %v", err, reviewErr)
	}
	if got, err := file.Resolve("web", nil, tied.Expires); err != nil || got.Override != "long" || file.NeedsLabels() {
		t.Errorf("at %s: %+v, %v", tied.Expires, got, err)
	}
}

func TestReviewWarns(t *testing.T) {
	for _, test := range []struct {
		first, second, want string
	}{
		{byLabel("a", "pool=x", 0), byLabel("b", "rack=1", 0), `"a" and "b" tie`},
		{byLabel("a", "pool in (x,y)", 0), byLabel("b", "pool!=x", 0), `"a" and "b" tie`},
		{byLabel("a", "pool=x", 0), byLabel("b", "rack=1", 1), ""},
		{byLabel("a", "pool=x", 0), byLabel("b", "pool=y", 0), ""},
		{byLabel("a", "pool notin (x)", 0), byLabel("b", "pool=x", 0), ""},
		{byLabel("a", "pool", 0), byLabel("b", "!pool", 0), ""},
		{byName("a", 0), byName("b", time.Hour), `"a" expired`},
	} {
		warnings, err := withOverrides(t, test.first, test.second).Review(now)
		if got := strings.Join(
			warnings,
			"\n",
		); err != nil || !strings.Contains(got, test.want) ||
			(got == "") != (test.want == "") {
			t.Errorf("%s%sgave %q, %v; want %q", test.first, test.second, got, err, test.want)
		}
	}
}
