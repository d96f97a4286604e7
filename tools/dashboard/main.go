// Dashboard prints numascout's Grafana dashboard as JSON. tools/generate puts it into the chart.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "dashboard:", err)
		os.Exit(1)
	}
}

func run() error {
	//nolint:staticcheck // Only recent versions of Grafana read the schema that replaces this one.
	builder := dashboard.NewDashboardBuilder("numascout").
		Uid("numascout").
		Description("Free CPUs by NUMA node, refused pods, findings, and the state of the agents and the scheduler.").
		Tags([]string{"kubernetes", "numa"}).
		Time("now-6h", "now").
		Refresh("1m").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(nodeVariable())
	for _, row := range rows() {
		builder.WithRow(dashboard.NewRowBuilder(row.title))
		for _, panel := range row.panels {
			builder.WithPanel(panel)
		}
	}
	built, err := builder.Build()
	if err != nil {
		return err
	}
	numberPanels(built.Panels)
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(built)
}

// numberPanels gives each panel the id by which Grafana links to it. The builder leaves that out.
func numberPanels(panels []dashboard.PanelOrRowPanel) {
	for i, each := range panels {
		id := uint32(i + 1)
		if each.RowPanel != nil {
			each.RowPanel.Id = id
		} else {
			each.Panel.Id = &id
		}
	}
}

func nodeVariable() *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder("node").
		Label("Node").
		Datasource(datasource()).
		Query(dashboard.StringOrMap{String: cog.ToPtr(`label_values(up{job="numascout"}, node)`)}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).
		IncludeAll(true).
		// Without this, "All" would put the names of thousands of nodes into each query.
		AllValue(".+").
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: cog.ToPtr("All")},
			Value: dashboard.StringOrArrayOfString{String: cog.ToPtr("$__all")},
		})
}
