package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

const leastInterval = time.Second

func (s Settings) validate() error {
	if mode := s.Fingerprint.InformerMode; !slices.Contains(nrt.InformerModes(), mode) {
		return fmt.Errorf("fingerprint.informerMode is %.60q: choose from %v", mode, nrt.InformerModes())
	}
	if err := s.KubeletFlags.Validate(); err != nil {
		return fmt.Errorf("kubeletFlags.%w", err)
	}
	if percent := s.Findings.RemoteMemoryPercent; percent < 1 || percent > 100 {
		return fmt.Errorf("findings.remoteMemoryPercent is %d: give a whole number from 1 to 100", percent)
	}
	if percent := s.Findings.HostLoadPercent; percent < 1 || percent > 100 {
		return fmt.Errorf("findings.hostLoadPercent is %d: give a whole number from 1 to 100", percent)
	}
	for _, kind := range s.Findings.Silenced {
		if !slices.Contains(audit.Kinds(), kind) {
			return fmt.Errorf("findings.silenced has %.60q, which is no kind of finding: choose from %v",
				kind, audit.Kinds())
		}
	}
	if percent := s.NodeMetrics.ThresholdPercent; percent < 1 || percent > 100 {
		return fmt.Errorf("nodeMetrics.thresholdPercent is %d: give a whole number from 1 to 100", percent)
	}
	if interval := s.NodeMetrics.MinInterval.Duration; interval < leastInterval {
		return fmt.Errorf("nodeMetrics.minInterval is %s: give %s or more", interval, leastInterval)
	}
	for _, resource := range slices.Sorted(maps.Keys(s.DeviceZones)) {
		if err := validateDeviceZone(resource, s.DeviceZones[resource]); err != nil {
			return err
		}
	}
	if dir := s.Plugins.Directory; dir != "" && !path.IsAbs(dir) {
		return fmt.Errorf("plugins.directory is %.100q: give an absolute path", dir)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Plugins.Priorities)) {
		if !codec.IsPluginName(name) {
			return fmt.Errorf("plugins.priorities has %.100q, which no plugin can be called: "+
				"give the name that `numascout status` shows", name)
		}
	}
	return nil
}

func validateDeviceZone(resource kubelet.Resource, zoneType cnr.ZoneType) error {
	if !strings.Contains(string(resource), "/") || len(validation.IsQualifiedName(string(resource))) > 0 {
		return fmt.Errorf("deviceZones has %.100q, which is no device plugin's resource: "+
			"give a name such as nvidia.com/gpu", resource)
	}
	if !codec.IsDeviceType(zoneType) {
		return fmt.Errorf("deviceZones maps %s to %.60q, which cannot be the type of a device's zone: "+
			"give a word such as GPU, NIC or FPGA", resource, zoneType)
	}
	return nil
}
