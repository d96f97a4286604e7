package podresources

import (
	"testing"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestNVIDIAsVFIODevicesHaveALocality(t *testing.T) {
	slice := &kube.Object{JSON: []byte(`{"spec": {"driver": "gpu.nvidia.com", "pool": {"name": "n1"}, "devices": [
		{"name": "gpu-vfio-0", "attributes": {"type": {"string": "vfio"}, "numa": {"int": 1}}},
		{"name": "gpu-vfio-1", "attributes": {"type": {"string": "vfio"}, "numa": {"int": -1}}}]}}`)}
	want := []kubelet.DeviceLocality{{
		Device: kubelet.ClaimedDevice{Driver: "gpu.nvidia.com", Pool: "n1", Device: "gpu-vfio-0"},
		NUMA:   kubelet.NewIDSet(1),
	}}
	fixture.Expect(t, "localities", want, localities(slice))
}
