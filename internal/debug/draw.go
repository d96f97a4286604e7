package debug

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/internal/render"
)

// Draw writes the status as text: the tree, then each part as working or not.
func (s Status) Draw(w io.Writer, options render.Options) error {
	options.Usage = s.Usage
	if err := render.Tree(w, s.Node, options); err != nil {
		return err
	}
	parts := slices.Concat(s.Sources, s.Objects, s.Plugins)
	for i := range s.Plugins {
		plugin := &parts[len(parts)-len(s.Plugins)+i]
		plugin.Name = "plugin " + plugin.Name
	}
	const nameWidth, indent = 21, 28
	lines := []string{""}
	for _, part := range parts {
		mark := options.Paint(render.Green, "ok  ")
		detail := render.Text(part.Detail)
		if !part.Working {
			mark = options.Paint(render.Red, "NO  ")
			if !part.Succeeded.IsZero() {
				detail += fmt.Sprintf(" (last worked %s ago)", time.Since(part.Succeeded).Round(time.Second))
			}
		}
		wrapped := strings.Join(render.Wrap(detail, max(options.Width, 80)-indent), "\n"+strings.Repeat(" ", indent))
		lines = append(
			lines,
			strings.TrimRight(fmt.Sprintf("%s %-*s  %s", mark, nameWidth, render.Text(part.Name), wrapped), " "),
		)
	}
	lines = append(lines, "")
	lines = append(lines, render.Wrap(render.Text(s.settingsLine()), max(options.Width, 80))...)
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

func (s Status) settingsLine() string {
	values := s.Settings.Values
	onOff := func(on bool) string {
		if on {
			return "on"
		}
		return "off"
	}
	facts := []string{
		"stale taint " + onOff(values.Taints.Stale),
		"drift taint " + onOff(values.Taints.Drift),
		"node metrics " + onOff(values.NodeMetrics.Enabled),
		fmt.Sprintf("remote memory past %d%%", values.Findings.RemoteMemoryPercent),
		fmt.Sprintf("host load past %d%%", values.Findings.HostLoadPercent),
	}
	if values.Findings.ExpectIsolation {
		facts = append(facts, "isolation expected")
	}
	for _, kind := range values.Findings.Silenced {
		facts = append(facts, string(kind)+" silenced")
	}
	for _, resource := range slices.Sorted(maps.Keys(values.DeviceZones)) {
		facts = append(facts, fmt.Sprintf("%s as %s zones", resource, values.DeviceZones[resource]))
	}
	if values.Plugins.Directory != "" {
		facts = append(facts, "plugins in "+values.Plugins.Directory)
	}
	override := ""
	if s.Settings.Override != "" {
		override = fmt.Sprintf(", override %q", s.Settings.Override)
	}
	return fmt.Sprintf(
		"numascout %s, settings %s%s: %s",
		s.Version,
		s.Settings.Hash,
		override,
		strings.Join(facts, ", "),
	)
}
