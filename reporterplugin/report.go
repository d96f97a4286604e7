package reporterplugin

import (
	"encoding/json"
	"fmt"

	"github.com/numascout/numascout/api/cnr"
	api "github.com/numascout/numascout/api/reporterplugin"
)

// Report is all that a plugin adds to its node's CustomNodeResource. An entry that the next
// report leaves out is removed from the object.
type Report struct {
	Labels      map[string]string
	Annotations map[string]string
	Properties  []cnr.Property
	Taints      []cnr.Taint
	Resources   cnr.Resources
	// Zones that the agent has too, by type and name, are merged into the agent's.
	Zones       []cnr.Zone
	Conditions  []cnr.Condition
	NodeMetrics *cnr.NodeMetricStatus
}

func (r Report) encode() (*api.GetReportContentResponse, error) {
	kind := &api.GroupVersionKind{Group: cnr.Group, Version: cnr.Version, Kind: cnr.Kind}
	content := &api.ReportContent{GroupVersionKind: kind}
	for _, field := range []struct {
		part  api.FieldType
		name  string
		value any
	}{
		{api.FieldType_Metadata, "Labels", r.Labels},
		{api.FieldType_Metadata, "Annotations", r.Annotations},
		{api.FieldType_Spec, "NodeResourceProperties", r.Properties},
		{api.FieldType_Spec, "Taints", r.Taints},
		{api.FieldType_Status, "Resources", r.Resources},
		{api.FieldType_Status, "TopologyZone", r.Zones},
		{api.FieldType_Status, "Conditions", r.Conditions},
		{api.FieldType_Status, "NodeMetricStatus", r.NodeMetrics},
	} {
		text, err := json.Marshal(field.value)
		if err != nil {
			return nil, fmt.Errorf("encoding the report's %s: %w", field.name, err)
		}
		// Empty fields are left out, because Katalyst's agent clears every field that is sent, even as null.
		if string(text) != "null" && string(text) != "{}" {
			encoded := &api.ReportField{FieldType: field.part, FieldName: field.name, Value: text}
			content.Field = append(content.Field, encoded)
		}
	}
	return &api.GetReportContentResponse{Content: []*api.ReportContent{content}}, nil
}
