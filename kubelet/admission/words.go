package admission

import (
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// DescribeAmounts spells amounts for a sentence: "3 CPUs, 64Mi and 1 nvidia.com/gpu".
func DescribeAmounts(amounts kubelet.Amounts) string {
	var words []string
	for _, resource := range amounts.Resources() {
		value := amounts[resource]
		quantity := resource.Quantity(value)
		switch {
		case resource == kubelet.CPU && value == 1:
			words = append(words, "1 CPU")
		case resource == kubelet.CPU:
			words = append(words, strconv.FormatInt(value, 10)+" CPUs")
		case resource == kubelet.Memory && value > 1 && quantity.String() == strconv.FormatInt(value, 10):
			words = append(words, quantity.String()+" bytes")
		case resource == kubelet.Memory && slices.ContainsFunc(amounts.Resources(), kubelet.Resource.IsHugepages):
			words = append(words, quantity.String()+" of memory")
		case resource == kubelet.Memory:
			words = append(words, quantity.String())
		case resource.IsHugepages():
			words = append(words, quantity.String()+" of "+string(resource))
		default:
			words = append(words, strconv.FormatInt(value, 10)+" "+string(resource))
		}
	}
	return JoinWords(words)
}

func nameOf(resource kubelet.Resource) string {
	if resource == kubelet.CPU {
		return "CPU"
	}
	return string(resource)
}

func joinResources(resources []kubelet.Resource) string {
	names := make([]string, len(resources))
	for i, resource := range resources {
		names[i] = nameOf(resource)
	}
	return JoinWords(names)
}

// JoinWords lists words as "a, b and c".
func JoinWords(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
