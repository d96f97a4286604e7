package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// Three panels fill Grafana's grid, which is 24 columns wide.
const (
	panelWidth  = 8
	panelHeight = 8
)

// panel is one query, and what to say of it.
type panel struct {
	title, description string
	query              string
	// unit is that of a plain number if empty.
	unit string
}

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: cog.ToPtr("prometheus"), Uid: cog.ToPtr("${datasource}")}
}

func (p panel) target() *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(datasource()).Expr(p.query)
}

func (p panel) unitOrNumber() string {
	if p.unit == "" {
		return units.Short
	}
	return p.unit
}

// graph draws the query over time. It suits a query whose series do not grow in number with the cluster.
func (p panel) graph(legend string) cog.Builder[dashboard.Panel] {
	return timeseries.NewPanelBuilder().
		Title(p.title).
		Description(p.description).
		Span(panelWidth).
		Height(panelHeight).
		Datasource(datasource()).
		Unit(p.unitOrNumber()).
		Min(0).
		Legend(common.NewVizLegendOptionsBuilder().
			ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).
			Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().
			Mode(common.TooltipDisplayModeMulti).
			Sort(common.SortOrderDescending)).
		WithTarget(p.target().Range().LegendFormat(legend))
}

// table lists the query's present values, largest first, with a column for each label.
func (p panel) table(valueColumn string) cog.Builder[dashboard.Panel] {
	largestFirst := common.NewTableSortByFieldStateBuilder().DisplayName(valueColumn).Desc(true)
	return table.NewPanelBuilder().
		Title(p.title).
		Description(p.description).
		Span(panelWidth).
		Height(panelHeight).
		Datasource(datasource()).
		Filterable(true).
		WithTarget(p.target().Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true},
			"renameByName":  map[string]string{"Value": valueColumn},
		}}).
		OverrideByFieldType("number", []dashboard.DynamicConfigValue{{Id: "unit", Value: p.unitOrNumber()}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{largestFirst})
}
