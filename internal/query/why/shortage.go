package why

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// shortage sets what was needed against what each NUMA node had.
func (p page) shortage(s *admission.Shortage, obstacles []admission.Obstacle) {
	p.Say("%s", query.Sentence(s.Demand()))
	if s.Cause != "" {
		p.Say("%s", query.Sentence(s.Cause))
	}
	if s.IsOfRequest {
		return
	}
	resources := s.Needs.Resources()
	header := []string{"NUMA"}
	for _, resource := range resources {
		header = append(header, headingOf(resource))
	}
	t := render.NewTable(append(header, "In the way")...)
	t.Indent = 2
	for _, supply := range s.Free {
		row := []string{strconv.Itoa(supply.NUMA)}
		for _, resource := range resources {
			text := "-"
			if amount, isLocated := supply.Amounts[resource]; isLocated {
				text = render.Amount(resource, amount)
			}
			row = append(row, text)
		}
		here := slices.DeleteFunc(slices.Clone(obstacles), func(o admission.Obstacle) bool { return o.NUMA != supply.NUMA })
		t.Add(append(row, strings.Join(slices.Concat(tooSmall(supply), p.obstacles(here)), "; "))...)
		for i, resource := range resources {
			if _, isLocated := supply.Amounts[resource]; isLocated && s.Width == 1 && supply.Left(resource) < s.Needs[resource] {
				t.Paint(i+1, render.Red)
			}
		}
	}
	p.Table(t)
	p.earlierContainers(s.Free)
}

func headingOf(resource kubelet.Resource) string {
	switch resource {
	case kubelet.CPU:
		return "CPUs free"
	case kubelet.Memory:
		return "Memory free"
	default:
		return string(resource)
	}
}

// earlierContainers says what the pod itself takes of the free amounts, before it comes to the container that fails.
func (p page) earlierContainers(supplies []admission.Supply) {
	var taken, groups []string
	for _, supply := range supplies {
		if supply.Earlier != nil {
			taken = append(taken, fmt.Sprintf("%s on NUMA %d", admission.DescribeAmounts(supply.Earlier), supply.NUMA))
		}
		if group := "NUMA " + query.IDList(supply.EarlierGroup); supply.EarlierGroup != nil && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	if taken != nil {
		p.Say("Of that, the pod's own earlier containers take %s.", strings.Join(taken, ", and "))
	}
	if groups != nil {
		p.Say("The pod's own earlier containers pin their memory to %s, which this container then cannot use.", admission.JoinWords(groups))
	}
}

func tooSmall(supply admission.Supply) (parts []string) {
	var lacking []string
	isAllFree := true
	for resource, most := range supply.TooSmall {
		isAllFree = isAllFree && supply.Amounts[resource] == most
		if most == 0 {
			lacking = append(lacking, string(resource))
		}
	}
	slices.Sort(lacking)
	switch {
	case lacking != nil:
		return []string{"(has no " + strings.Join(lacking, " or ") + ")"}
	case supply.TooSmall == nil:
		return nil
	case isAllFree:
		return []string{"(too small)"}
	default:
		return []string{"(too small: " + admission.DescribeAmounts(supply.TooSmall) + " in all)"}
	}
}

func (p page) obstacles(obstacles []admission.Obstacle) (parts []string) {
	const named = 2
	for i, o := range obstacles {
		if i == named && !p.Wide {
			return append(parts, words.Count(len(obstacles)-named, "more pod"))
		}
		name := o.Pod.String()
		if o.Pod == kubelet.AllPods().PodName {
			name = "the node's pods"
		}
		switch {
		case len(o.MemoryGroup) > 1:
			parts = append(parts, fmt.Sprintf("%s has memory across NUMA %s", name, query.IDList(o.MemoryGroup)))
		case len(o.MemoryGroup) == 1:
			parts = append(parts, name+" has memory on this NUMA node alone")
		case o.InitCPUs > 0:
			parts = append(parts, fmt.Sprintf("%s holds %s, %d left by its init container",
				name, admission.DescribeAmounts(o.Holds), o.InitCPUs))
		default:
			parts = append(parts, name+" holds "+admission.DescribeAmounts(o.Holds))
		}
	}
	return parts
}
