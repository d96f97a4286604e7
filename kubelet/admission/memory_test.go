package admission_test

import (
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

const hugepages = "hugepages-2Mi"

func TestMemory(t *testing.T) {
	// No set offers memory, so the CPUs choose nodes 0 and 1, which hold blocks of their own.
	closed := func() *synthetic.Host {
		return lab(bestEffort, each).Hold("a", "", mi, "0").Hold("b", "", mi, "1").Hold("c", "", mi, "2").Hold("d", "", mi, "3")
	}
	pagesOnTwo := func() *synthetic.Host { return lab(single, perPod).AddMemory(2, hugepages, 64*mi) }
	const initWithPages = "init: cpu=1 memory=1Mi hugepages-2Mi=2Mi; app: cpu=1 memory=1Mi"
	check(t, []prediction{
		{
			"1.32 refuses a set that breaks a group",
			withVersion("v1.32.0", closed()),
			"cpu=6 memory=1500Mi",
			admission.UnexpectedAdmissionError,
		},
		{"1.31 admits it", withVersion("v1.31.9", closed()), "cpu=6 memory=1500Mi", "0-1/0-1"},
		{"an unknown version could do either", withVersion("", closed()), "cpu=6 memory=1500Mi", "Unknown"},
		{"but is no bar to the usual pod", withVersion("", closed()), "cpu=2 memory=1Mi", "0/0"},
		{"pod scope overlooks an init container's hugepages", pagesOnTwo(), initWithPages, admission.UnexpectedAdmissionError},
		{"and 1.37 still does", withVersion("v1.37.0", pagesOnTwo()), initWithPages, admission.UnexpectedAdmissionError},
		{"a size that is not whole bytes", lab(single, each), "cpu=1 memory=0.1Gi", admission.UnexpectedAdmissionError},
		{"a page size that the machine lacks", lab(single, each), "cpu=1 memory=1Mi hugepages-1Gi=1Gi", admission.UnexpectedAdmissionError},
		{"more than can be counted", lab(single, each), "cpu=1 memory=7Ei", admission.UnexpectedAdmissionError},
	})
}

func TestOrdersOfRelease(t *testing.T) {
	twoOutcomes := func(h *synthetic.Host) {
		allocations := h.Topology.Allocations
		table := kubelet.NewMemoryTable(kubelet.MemoryIndex(allocations.Memory), allocations.Memory)
		lost := table.State()
		lost[0].Free[kubelet.Memory] = 100 * mi
		allocations.Memory, allocations.MemoryOutcomes = lost, [][]kubelet.NodeMemory{allocations.Memory, lost}
	}
	tooMany := func(h *synthetic.Host) { h.Topology.Allocations.MemoryUndetermined = true }
	check(t, []prediction{
		{"that agree", with(lab(single, each), twoOutcomes), "cpu=1 memory=50Mi", "0/0"},
		{"that differ", with(lab(single, each), twoOutcomes), "cpu=1 memory=500Mi", "any of 0-1/0-1"},
		{"too many to try", with(lab(single, each), tooMany), "cpu=1 memory=50Mi", "Unknown"},
		{"of no concern to a pod without pinned memory", with(lab(single, each), tooMany), "cpu=1", "/"},
	})
}
