package tryconfig

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// Comparison is what each topology policy and scope would do with the pods that run, under the static CPU policy.
type Comparison struct {
	// Verdict is that of the best.
	Verdict Verdict `json:"verdict"`
	// Nodes counts those on which the policies were compared. NotKnown has the others.
	Nodes     int               `json:"nodes"`
	NotKnown  planner.Listings  `json:"notKnown,omitempty"`
	Unchecked []kinds.Unchecked `json:"unchecked,omitempty"`
	Warnings  planner.Listings  `json:"warnings,omitempty"`
	// Workloads names what each Tally's Fits counts.
	Workloads []string `json:"workloads,omitempty"`
	Now       Tally    `json:"now"`
	Rows      []Row    `json:"policies"`
	// Best is nil unless some row is Safe. Configurations then has its file for each set of nodes that needs another,
	// and leaves out the nodes that run with it already.
	Best           *configchange.Pinning `json:"best,omitempty"`
	Configurations []Configuration       `json:"configurations,omitempty"`
}

// Row is the result of one choice of policies.
type Row struct {
	configchange.Pinning
	Verdict Verdict `json:"verdict"`
	// NotStarting counts the kubelets that are not known to start.
	NotStarting int `json:"notStarting,omitempty"`
	// FirstRefused is one of the pods that Refused counts.
	FirstRefused kubelet.PodName `json:"firstRefused,omitzero"`
	Tally

	// inUse counts the kubelets that have this topology policy and scope now.
	inUse int
}

// Tally counts pods.
type Tally struct {
	// Refused is refused in some order, and Unknown may be. Neither is among Pinned, which have CPUs of their own.
	Refused int `json:"refused"`
	Unknown int `json:"unknown"`
	Pinned  int `json:"pinned"`
	// Aligned is aligned in every order.
	Aligned int     `json:"aligned"`
	Fits    []Count `json:"fits,omitempty"`
}

func (t *Tally) addAdmitted(pinsCPUs bool, aligned *bool) {
	if pinsCPUs {
		t.Pinned++
	}
	if aligned != nil && *aligned {
		t.Aligned++
	}
}

func (t *Tally) workloadsWithRoom() (workloads int) {
	for _, fit := range t.Fits {
		if fit.Replicas > 0 {
			workloads++
		}
	}
	return workloads
}

// Configuration is the fields to change on some nodes.
type Configuration struct {
	Nodes []string `json:"nodes"`
	// File is YAML.
	File string `json:"file"`
}

// pinnings lists the choices, from the one that promises most. Under the policy none the scope has no effect.
func pinnings(pinsMemory bool) (all []configchange.Pinning) {
	for _, policy := range slices.Backward(kubelet.TopologyPolicies()) {
		for _, scope := range kubelet.TopologyScopes() {
			if policy != kubelet.PolicyNone || scope == kubelet.ScopeContainer {
				all = append(all, configchange.Pinning{Policy: policy, Scope: scope, PinsMemory: pinsMemory})
			}
		}
	}
	return all
}

// Compare tries each policy and scope with static memory. If no policy but none is then safe, it tries them without.
func Compare(c *planner.Cluster, q Question) Comparison {
	kubelets := c.Kubelets()
	var result Comparison
	for pinning := range kubelets.Pinnings {
		result.Now.addAdmitted(pinning.CPUs, pinning.Aligned)
	}
	for _, w := range q.Workloads {
		result.Workloads = append(result.Workloads, w.Name)
		result.Now.Fits = append(result.Now.Fits, count(c, w))
	}

	var best Row
	var nodesOfBest []planner.Reconfigured
	for _, pinsMemory := range []bool{true, false} {
		choices := pinnings(pinsMemory)
		var nodes []planner.Reconfigured
		for i, pinning := range choices {
			var otherScope []planner.Reconfigured
			if i > 0 && choices[i-1].Policy == pinning.Policy {
				otherScope = nodes
			}
			nodes = kubelets.TryPinning(pinning, len(choices), otherScope)
			row := rowOf(pinning, nodes)
			row.Fits = countThen(kubelets, nodes, q.Workloads)
			result.Rows = append(result.Rows, row)
			if nodesOfBest == nil || compareRows(row, best) < 0 {
				best, nodesOfBest = row, nodes
			}
		}
		if best.Verdict == Safe && best.Policy != kubelet.PolicyNone {
			break
		}
	}
	result.conclude(best, nodesOfBest, q.Accepted)
	return result
}

// rowOf passes over the nodes on which nothing can be tried.
func rowOf(pinning configchange.Pinning, nodes []planner.Reconfigured) Row {
	row := Row{Pinning: pinning, Verdict: Safe}
	for i := range nodes {
		r := &nodes[i]
		if r.Attempt == nil {
			continue
		}
		row.Verdict = slices.MinFunc([]Verdict{row.Verdict, verdictOn(r)}, compareVerdicts)
		if !r.Starts() {
			row.NotStarting++
		}
		now := &r.Setup.Settings
		if now.TopologyManagerPolicy == pinning.Policy && cmp.Or(now.TopologyManagerScope, kubelet.ScopeContainer) == pinning.Scope {
			row.inUse++
		}
		for _, pod := range r.Pods {
			switch pod.Outcome {
			case admission.Reject:
				row.Refused++
				row.FirstRefused = cmp.Or(row.FirstRefused, pod.Pod.Ref.PodName)
			case admission.Unknown:
				row.Unknown++
			default:
				row.addAdmitted(pod.PinsCPUs, pod.Aligned)
			}
		}
	}
	return row
}

// compareRows puts the better first. A policy under which a workload of the question has no room is of little use,
// whatever it aligns. Of equals, one with a topology policy is better than one with static memory: without a policy,
// the memory manager can bind a pod's memory far from its CPUs. A change that gains nothing is not worth its drain.
func compareRows(a, b Row) int {
	rankOfPolicy := func(row Row) int {
		if row.Policy == kubelet.PolicyNone {
			return 1
		}
		return 0
	}
	return cmp.Or(
		compareVerdicts(b.Verdict, a.Verdict),
		cmp.Compare(b.workloadsWithRoom(), a.workloadsWithRoom()),
		cmp.Compare(b.Aligned, a.Aligned),
		cmp.Compare(b.Pinned, a.Pinned),
		cmp.Compare(rankOfPolicy(a), rankOfPolicy(b)),
		cmp.Compare(b.inUse, a.inUse),
	)
}

func (c *Comparison) conclude(best Row, nodes []planner.Reconfigured, accepted []string) {
	var files planner.Listings
	// The nodes that are alike share an attempt.
	fileOf := map[*configchange.Attempt]string{}
	for i := range nodes {
		r := &nodes[i]
		if r.Unknown != "" {
			c.NotKnown.Add(r.Unknown, r.Node.Name)
		}
		if r.Attempt == nil {
			continue
		}
		c.Nodes++
		if _, isKnown := fileOf[r.Attempt]; !isKnown {
			fileOf[r.Attempt] = neededFile(r, best.Pinning)
		}
		if file := fileOf[r.Attempt]; file != "" {
			files.Add(file, r.Node.Name)
		}
	}
	c.Verdict, c.Warnings = best.Verdict, warningsOf(nodes)
	c.Unchecked = planner.NotAccepted(uncheckedOfNodes(nodes), accepted)
	if c.Nodes == 0 {
		c.Rows = []Row{}
	} else if best.Verdict == Safe {
		c.Best = &best.Pinning
		for _, file := range files {
			c.Configurations = append(c.Configurations, Configuration{Nodes: file.Nodes, File: file.Remark})
		}
		slices.SortStableFunc(c.Configurations, func(a, b Configuration) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	}
	if c.Verdict == Safe && len(c.NotKnown)+len(c.Unchecked) > 0 {
		c.Verdict = Unknown
	}
}

// neededFile is empty for a kubelet that runs with those settings already.
func neededFile(r *planner.Reconfigured, pinning configchange.Pinning) string {
	if len(r.Settings.FieldsDifferingFrom(r.Setup.Settings)) == 0 {
		return ""
	}
	return asYAML(r.Change.Under(pinning).WithWholeReservations(r.Settings).JSON())
}

// asYAML puts the kind after the apiVersion, where people look for it.
func asYAML(file []byte) string {
	text, _ := yaml.JSONToYAML(file) // It is JSON of our own.
	const kind = "kind: " + configchange.Kind + "\n"
	apiVersion, rest, _ := strings.Cut(strings.Replace(string(text), kind, "", 1), "\n")
	return apiVersion + "\n" + kind + rest
}
