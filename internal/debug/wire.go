package debug

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	api "github.com/numascout/numascout/api/debug"
)

// toValue carries the model in its JSON form, which grpcurl shows as it is.
func toValue[T any](model T) (*structpb.Value, error) {
	data, err := json.Marshal(model)
	if err != nil {
		return nil, err
	}
	value := &structpb.Value{}
	return value, value.UnmarshalJSON(data)
}

func fromStruct[T any](value *structpb.Struct, into *T) error {
	if value == nil {
		return nil
	}
	data, err := value.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// validText keeps a file or plugin name that is not UTF-8 from failing a whole reply.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func statusToAPI(status Status) (*api.Status, error) {
	report, reportErr := toValue(status.Node)
	usage, usageErr := toValue(status.Usage)
	settings, settingsErr := toValue(status.Settings.Values)
	return &api.Status{
		Version: status.Version,
		Report:  report.GetStructValue(),
		Usage:   usage.GetStructValue(),
		Sources: partsToAPI(status.Sources),
		Objects: partsToAPI(status.Objects),
		Plugins: partsToAPI(status.Plugins),
		Settings: &api.Settings{
			Values:   settings.GetStructValue(),
			Hash:     status.Settings.Hash,
			Override: status.Settings.Override,
		},
	}, cmp.Or(reportErr, usageErr, settingsErr)
}

func statusFromAPI(wire *api.Status) (Status, error) {
	status := Status{
		Version:  wire.GetVersion(),
		Sources:  partsFromAPI(wire.GetSources()),
		Objects:  partsFromAPI(wire.GetObjects()),
		Plugins:  partsFromAPI(wire.GetPlugins()),
		Settings: Settings{Hash: wire.GetSettings().GetHash(), Override: wire.GetSettings().GetOverride()},
	}
	err := cmp.Or(fromStruct(wire.GetReport(), &status.Node), fromStruct(wire.GetUsage(), &status.Usage),
		fromStruct(wire.GetSettings().GetValues(), &status.Settings.Values))
	return status, err
}

func partsToAPI(parts []Part) (wire []*api.Part) {
	for _, part := range parts {
		entry := &api.Part{Name: validText(part.Name), Working: part.Working, Detail: validText(part.Detail)}
		if !part.Succeeded.IsZero() {
			entry.Age = durationpb.New(time.Since(part.Succeeded).Round(time.Millisecond))
		}
		wire = append(wire, entry)
	}
	return wire
}

func partsFromAPI(wire []*api.Part) (parts []Part) {
	for _, entry := range wire {
		part := Part{Name: entry.GetName(), Working: entry.GetWorking(), Detail: entry.GetDetail()}
		if entry.GetAge() != nil {
			part.Succeeded = time.Now().Add(-entry.GetAge().AsDuration()).UTC().Truncate(time.Millisecond)
		}
		parts = append(parts, part)
	}
	return parts
}
