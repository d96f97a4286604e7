package audit

import (
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

func (s *snapshot) interferenceOf(c container) hoststate.ContainerInterference {
	if s.Usage == nil {
		return hoststate.ContainerInterference{}
	}
	return s.Usage.Interference.Containers[c.pod.KubeletUID][c.ID]
}

// throttled finds the containers that have exclusive CPUs, and that a CFS quota stops all the same.
func throttled(s *snapshot) (found []candidate) {
	for _, c := range s.running {
		if c.assignment.CPUs.IsEmpty() {
			continue
		}
		finding := c.finding(kubelet.SeverityWarning)
		measured := s.interferenceOf(c)
		if !measured.ThrottlingMeasured {
			found = append(found, s.asBefore(kubelet.Throttled, finding)...)
			continue
		}
		if !measured.Throttled {
			continue
		}
		finding.Expected = "all of the time of " + cpuText(c.assignment.CPUs)
		finding.Seen = "stops by the CFS quota of the container or its pod"
		finding.Remedy = "Recreate the pod without a quota. From Kubernetes 1.33 the kubelet sets none on exclusive " +
			"CPUs, unless the feature gate DisableCPUQuotaWithExclusiveCPUs is off. Before that, set " +
			"cpuCFSQuota: false in its configuration, or CRI-O's annotation cpu-quota.crio.io: disable."
		found = append(found, candidate{Finding: finding})
	}
	return found
}
