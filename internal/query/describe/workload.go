package describe

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
)

// Workload sums up the pods of a Deployment, or of any other controller.
type Workload struct {
	Namespace string `json:"namespace"`
	// Name is KIND/NAME.
	Name string `json:"workload"`
	Pods int    `json:"pods"`
	// Problems counts the pods that have one, and Unprotected those that their scheduler does not protect from refusal.
	Problems    int `json:"problems"`
	Unprotected int `json:"unprotected"`
	// Nodes counts the nodes of the pods that have neither ended nor been refused.
	Nodes int `json:"nodes"`
	// CPUs, Memory and Devices are what the pods are known to hold.
	CPUs    int             `json:"cpus"`
	Memory  int64           `json:"memory"`
	Devices kubelet.Amounts `json:"devices,omitempty"`
	// Verdicts has those with a problem first, and then the largest.
	Verdicts []VerdictGroup `json:"verdicts"`
	// Findings has the errors and then the warnings.
	Findings []FindingGroup `json:"findings,omitempty"`
	// FindingsUnknown counts the pods that may have findings which are not among Findings.
	FindingsUnknown int `json:"findingsUnknown,omitempty"`

	// hasDefaultScheduler is set if an unprotected pod has the stock scheduler, for which ours can stand in.
	hasDefaultScheduler bool
}

// VerdictGroup is the pods that have one verdict for one reason.
type VerdictGroup struct {
	Verdict     pods.Verdict `json:"verdict"`
	Reason      string       `json:"reason,omitempty"`
	StuckResize string       `json:"stuckResize,omitempty"`
	Problem     bool         `json:"problem"`
	Pods        []string     `json:"pods"`
}

// FindingGroup is the pods that have a finding of one kind.
type FindingGroup struct {
	Severity kubelet.Severity    `json:"severity"`
	Kind     kubelet.FindingKind `json:"kind"`
	Pods     []string            `json:"pods"`
}

// WorkloadOf takes the workload's pods, sorted by name.
func WorkloadOf(namespace, name string, judged []*pods.Pod) Workload {
	w := Workload{
		Namespace: namespace,
		Name:      name,
		Pods:      len(judged),
		Devices:   kubelet.Amounts{},
		Verdicts:  groupVerdicts(judged),
		Findings:  groupFindings(judged),
	}
	nodes := sets.New[string]()
	for _, pod := range judged {
		if pod.Problem {
			w.Problems++
		}
		if pod.Protection == pods.Unprotected {
			w.Unprotected++
			w.hasDefaultScheduler = w.hasDefaultScheduler || pod.Scheduler == corev1.DefaultSchedulerName
		}
		if pod.FindingsUnknown {
			w.FindingsUnknown++
		}
		if pod.Node != "" && pod.Verdict != pods.Ended && pod.Verdict != pods.Refused {
			nodes.Insert(pod.Node)
		}
		w.CPUs += pod.CPUCount
		w.Memory += pod.Memory
		for _, devices := range pod.Devices {
			w.Devices[kubelet.Resource(devices.Name)] += devices.Count
		}
	}
	w.Nodes = nodes.Len()
	return w
}

func groupVerdicts(judged []*pods.Pod) (groups []VerdictGroup) {
	position := map[pods.Judgement]int{}
	for _, pod := range judged {
		key := pods.Judgement{Verdict: pod.Verdict, Reason: pod.Reason, StuckResize: pod.StuckResize, Problem: pod.Problem}
		if _, seen := position[key]; !seen {
			position[key] = len(groups)
			group := VerdictGroup{Verdict: pod.Verdict, Reason: pod.Reason, StuckResize: pod.StuckResize, Problem: pod.Problem}
			groups = append(groups, group)
		}
		group := &groups[position[key]]
		group.Pods = append(group.Pods, pod.Metadata.Name)
	}
	slices.SortStableFunc(groups, func(a, b VerdictGroup) int {
		switch {
		case a.Problem == b.Problem:
			return cmp.Compare(len(b.Pods), len(a.Pods))
		case a.Problem:
			return -1
		default:
			return 1
		}
	})
	return groups
}

func groupFindings(judged []*pods.Pod) (groups []FindingGroup) {
	for _, pod := range judged {
		for _, finding := range pod.Held.Findings {
			if finding.Severity == kubelet.SeverityNote || pod.Doubt != "" {
				continue
			}
			at := slices.IndexFunc(groups, func(g FindingGroup) bool { return g.Kind == finding.Kind && g.Severity == finding.Severity })
			if at < 0 {
				groups = append(groups, FindingGroup{finding.Severity, finding.Kind, []string{pod.Metadata.Name}})
			} else if names := groups[at].Pods; names[len(names)-1] != pod.Metadata.Name {
				groups[at].Pods = append(names, pod.Metadata.Name)
			}
		}
	}
	slices.SortFunc(groups, func(a, b FindingGroup) int {
		return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), cmp.Compare(a.Kind, b.Kind))
	})
	return groups
}
