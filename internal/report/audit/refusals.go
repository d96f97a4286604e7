package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// RefusalWindow is how long a Refusals finding outlasts the last refusal.
const RefusalWindow = 5 * time.Minute

const otherWorkloads = "other workloads"

// Workload names the owner of some pods. The zero value stands for all that are not named.
type Workload struct {
	Namespace string `json:"namespace,omitempty"`
	// Name is kind/name, as kubectl takes it.
	Name string `json:"name,omitempty"`
}

func (w Workload) String() string {
	if w == (Workload{}) {
		return otherWorkloads
	}
	return w.Namespace + "/" + w.Name
}

// RefusedWorkload is a workload whose pods the resource managers have refused of late.
type RefusedWorkload struct {
	Workload
	// Reasons is sorted.
	Reasons []string `json:"reasons"`
	// Until is RefusalWindow after the last refusal.
	Until time.Time `json:"until"`
}

// refusals needs no grace period, because a refusal is final.
func refusals(s *snapshot) (found []candidate) {
	for _, refused := range s.Refused {
		found = append(found, candidate{Finding: kubelet.Finding{
			Severity: kubelet.SeverityWarning,
			Subject:  refused.String(),
			Expected: "the kubelet admits the pods that are bound to its node",
			Seen:     "pods refused with " + strings.Join(refused.Reasons, " and "),
			Remedy:   fmt.Sprintf("Run `%s` for the cause, and for what would fit.", whyCommand(refused.Workload)),
		}})
	}
	return found
}

func whyCommand(workload Workload) string {
	kind, _, _ := strings.Cut(workload.Name, "/")
	explainedKinds := []string{"pod", "deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"}
	switch {
	case workload == Workload{}:
		return "kubectl numa why -A"
	case slices.Contains(explainedKinds, kind):
		return fmt.Sprintf("kubectl numa why %s -n %s", workload.Name, workload.Namespace)
	default:
		return "kubectl numa why -n " + workload.Namespace
	}
}

// RefusedWorkloads reads the workloads, without their times, back from published findings.
func RefusedWorkloads(findings []kubelet.Finding) (workloads []RefusedWorkload) {
	for _, finding := range findings {
		if finding.Kind != kubelet.Refusals {
			continue
		}
		var refused RefusedWorkload
		if finding.Subject != otherWorkloads {
			refused.Namespace, refused.Name, _ = strings.Cut(finding.Subject, "/")
		}
		for _, reason := range kubelet.ManagersReasons() {
			if strings.Contains(finding.Seen, reason) {
				refused.Reasons = append(refused.Reasons, reason)
			}
		}
		workloads = append(workloads, refused)
	}
	return workloads
}
