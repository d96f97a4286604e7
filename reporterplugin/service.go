package reporterplugin

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	api "github.com/numascout/numascout/api/reporterplugin"
)

// service implements both gRPC services of a plugin's socket.
type service struct {
	registration.UnimplementedRegistrationServer
	api.UnimplementedReporterPluginServer
	plugin   Plugin
	rejected func(error)
}

func (s *service) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type:              api.PluginType,
		Name:              s.plugin.Name,
		SupportedVersions: []string{api.Version},
	}, nil
}

func (s *service) NotifyRegistrationStatus(
	_ context.Context, status *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	if !status.GetPluginRegistered() {
		s.rejected(fmt.Errorf("the agent refused it: %s", status.GetError()))
	}
	return &registration.RegistrationStatusResponse{}, nil
}

func (s *service) GetReportContent(ctx context.Context, _ *api.Empty) (*api.GetReportContentResponse, error) {
	report, err := s.plugin.Report(ctx)
	if err != nil {
		return nil, err
	}
	return report.encode()
}

func (s *service) ListAndWatchReportContent(
	_ *api.Empty, stream grpc.ServerStreamingServer[api.GetReportContentResponse],
) error {
	changed := s.plugin.Changed
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case _, open := <-changed:
			if !open {
				changed = nil
			}
		}
		response, err := s.GetReportContent(stream.Context(), nil)
		if err != nil {
			continue // the agent's next poll gets the error
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}
