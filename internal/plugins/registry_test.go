package plugins

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func emptyRegistry() *registry {
	return newRegistry(defaultPeriods().retention, slog.New(slog.DiscardHandler))
}

// answered registers a plugin that has given one good answer.
func answered(t *testing.T, g *registry, name string, fields ...string) *socket {
	t.Helper()
	a, err := decode(name, wireOf(t, fields...))
	fixture.Must(t, err)
	s := &socket{path: name + ".sock"}
	_, err = g.claim(name, s)
	fixture.Must(t, err)
	g.note(name, s, epoch, func(r *record) { r.answer, r.lastAnswer, r.callFault = a, epoch, fault{} })
	return s
}

func contributors(s Snapshot) (names []string) {
	for _, c := range s.Contributions {
		names = append(names, c.Plugin)
	}
	return names
}

func wantAt(t *testing.T, g *registry, after time.Duration, contributing int, health kubelet.Status) {
	t.Helper()
	g.sweep(epoch.Add(after))
	if s := g.snapshot(nil); len(s.Contributions) != contributing || s.Condition.Status != health {
		t.Errorf(
			"after %s: %v contribute and the condition is %+v; want %d and %s",
			after,
			contributors(s),
			s.Condition,
			contributing,
			health,
		)
	}
}

func TestOrderIsPriorityThenName(t *testing.T) {
	g := emptyRegistry()
	for _, name := range []string{"d", "c", "b", "a"} {
		answered(t, g, name)
	}
	if diff := cmp.Diff(
		[]string{"c", "b", "d", "a"},
		contributors(g.snapshot(map[string]int{"c": 5, "a": -1})),
	); diff != "" {
		t.Error(diff)
	}
}

func TestWhatDoesNotFitIsSetAsideByPriority(t *testing.T) {
	for field, value := range map[string]string{
		"Metadata.Annotations": `{"k":"` + strings.Repeat("x", maxSharedBytes*2/5) + `"}`,
		"Status.TopologyZone":  `[{"type":"T","name":"` + strings.Repeat("x", maxTotalBytes*2/5) + `"}]`,
	} {
		g := emptyRegistry()
		for _, name := range []string{"a", "b", "c"} {
			answered(t, g, name, field, value)
		}
		answered(t, g, "small")
		s := g.snapshot(map[string]int{"c": 1})
		if diff := cmp.Diff(
			[]string{"c", "a", "small"},
			contributors(s),
		); diff != "" ||
			!strings.HasPrefix(s.Condition.Message, "b does not fit") {
			t.Errorf("%s: %s%+v", field, diff, s.Condition)
		}
	}
}

func TestAnswerOutlivesItsPluginByFiveMinutes(t *testing.T) {
	g := emptyRegistry()
	s := answered(t, g, "p")
	wantAt(t, g, time.Hour, 1, kubelet.True)
	g.release(s, epoch.Add(time.Hour))
	wantAt(t, g, time.Hour+5*time.Minute-time.Second, 1, kubelet.False)
	wantAt(t, g, time.Hour+5*time.Minute, 0, kubelet.True)
}

func TestPluginAtFaultLosesItsAnswerAndStaysNamed(t *testing.T) {
	g := emptyRegistry()
	s := answered(t, g, "p")
	var conditions []kubelet.Condition
	for minute := range 5 {
		g.note(
			"p",
			s,
			epoch.Add(time.Duration(minute)*time.Minute),
			func(r *record) { r.answerFault = invalidFault(fmt.Sprint("offset ", minute)) },
		)
		conditions = append(conditions, g.snapshot(nil).Condition)
	}
	if conditions[0] != conditions[4] {
		t.Errorf("the condition changed while the fault lasted: %v", conditions)
	}
	wantAt(t, g, 5*time.Minute-time.Second, 1, kubelet.False)
	wantAt(t, g, 5*time.Minute, 0, kubelet.False)
}

func restarted(t *testing.T, g *registry, after time.Duration) *registry {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new")
	fixture.Must(t, save(dir, g.export()))
	saved, err := load(dir)
	fixture.Must(t, err)
	next := emptyRegistry()
	next.restore(saved, epoch.Add(after))
	return next
}

func TestRestartsDoNotKeepAnAnswerForever(t *testing.T) {
	g := emptyRegistry()
	answered(t, g, "p", "Metadata.Labels", `{"a":"b"}`)
	g = restarted(t, g, time.Hour)
	if s := g.snapshot(
		nil,
	); s.Condition.Status != kubelet.True || s.Contributions[0].Labels["a"] != "b" ||
		!s.Statuses[0].LastAnswer.Equal(epoch) {
		t.Errorf("just after a restart: %+v", s)
	}
	wantAt(t, g, time.Hour+4*time.Minute, 1, kubelet.False)
	g = restarted(t, g, time.Hour+4*time.Minute)
	wantAt(t, g, time.Hour+5*time.Minute-time.Second, 1, kubelet.False)
	wantAt(t, g, time.Hour+5*time.Minute, 0, kubelet.True)
}

func TestSavedAnswersAreNotTrusted(t *testing.T) {
	g := emptyRegistry()
	g.restore(
		savedAnswers{"bad": {Wire: wireOf(t, "Metadata.Labels", `{"a b":""}`)}, "bad\nname": {}, "good": {}},
		epoch,
	)
	if diff := cmp.Diff([]string{"good"}, contributors(g.snapshot(nil))); diff != "" {
		t.Error(diff)
	}
	dir := t.TempDir()
	fixture.Must(t, os.WriteFile(filepath.Join(dir, storeName), []byte(`{"torn":{"wi`), 0o600))
	if saved, err := load(dir); err == nil || saved != nil {
		t.Errorf("a torn file gave %v, %v", saved, err)
	}
}

func TestNumberOfPluginsIsBounded(t *testing.T) {
	g := emptyRegistry()
	for i := range maxPlugins {
		answered(t, g, fmt.Sprint("p", i))
	}
	if claimed, err := g.claim("one-more", &socket{}); claimed || err == nil {
		t.Errorf("claim = %v, %v", claimed, err)
	}
}

func TestASavedAnswerReplacesNoLaterOne(t *testing.T) {
	label := func(value string) []byte { return wireOf(t, "Metadata.Labels", `{"a":"`+value+`"}`) }
	g := emptyRegistry()
	answered(t, g, "answered", "Metadata.Labels", `{"a":"live"}`)
	_, err := g.claim("silent", &socket{})
	fixture.Must(t, err)
	for _, minute := range []time.Duration{2, 3, 1} {
		saved := savedAnswer{Wire: label(fmt.Sprint(int(minute))), LastAnswer: epoch.Add(minute * time.Minute)}
		g.restore(savedAnswers{"answered": saved, "gone": saved, "silent": saved}, epoch)
	}
	got := map[string]string{}
	for _, c := range g.snapshot(nil).Contributions {
		got[c.Plugin] = c.Labels["a"]
	}
	fixture.Expect(t, "labels", map[string]string{"answered": "live", "gone": "3", "silent": "2"}, got)
}

func TestAHandoverLeavesOutWhatDoesNotFit(t *testing.T) {
	newIdleHost := func() *Host { return NewHost("", "", func() {}, slog.New(slog.DiscardHandler)) }
	host := newIdleHost()
	fixture.Expect(t, "without answers", "", host.Handover())
	large := `[{"type":"T","name":"` + strings.Repeat("x", maxHandoverBytes/2) + `"}]`
	answered(t, host.registry, "a", "Status.TopologyZone", large)
	answered(t, host.registry, "b", "Status.TopologyZone", large)
	answered(t, host.registry, "c", "Metadata.Labels", `{"a":"b"}`)

	next := newIdleHost()
	next.Inherit(`{"torn":{"wi`)
	next.Inherit(host.Handover())
	fixture.Expect(t, "inherited", []string{"a", "c"}, contributors(next.Snapshot(nil)))
}
