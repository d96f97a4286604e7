package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// This file has the rules on reservedMemory: apis/config/validation/validation_reserved_memory.go, and NewManager in
// cm/memorymanager/memory_manager.go.

const reservedMemoryKey = "reservedMemory"

func (c *startCheck) checkMemoryManager() {
	policy := cmp.Or(c.MemoryManagerPolicy, "None")
	areEntriesValid := c.checkReservedMemoryEntries()
	// Without its gate, which 1.32 locks, the kubelet makes no memory manager.
	if c.isOff("MemoryManager") || !checkChoice(c, policy, []string{"None", "Static"}, "memoryManagerPolicy") {
		return
	}
	if policy == "Static" && areEntriesValid && c.checkReservedMemoryNodes() {
		c.checkReservedMemorySums()
	}
}

// checkReservedMemoryEntries has the rules that hold under any policy. It reports whether they are kept.
func (c *startCheck) checkReservedMemoryEntries() bool {
	type place struct {
		numa int
		name Resource
	}
	before := len(c.errors)
	seen := map[place]bool{}
	for _, entry := range c.ReservedMemory {
		for _, name := range slices.Sorted(maps.Keys(entry.Limits)) {
			amount := entry.Limits[name].Amount
			where := fmt.Sprintf("%s on NUMA %d", quote(name), entry.NUMANode)
			_, isWhole := amount.AsInt64()
			switch {
			case !name.IsMemory():
				c.invalid(where, "only memory and hugepages-<size>", reservedMemoryKey)
			case amount.IsZero():
				c.invalid("0 of "+where, "without amounts of 0", reservedMemoryKey)
			case seen[place{entry.NUMANode, name}]:
				c.invalid("a second amount of "+where, "one amount of each type for a NUMA node", reservedMemoryKey)
			case !isWhole && c.MemoryManagerPolicy == "Static":
				// A quantity such as 1.5Gi is a whole number of bytes, but the kubelet's AsInt64 does not see that.
				c.invalid("a fraction in "+where, "whole numbers, such as 1536Mi and not 1.5Gi", reservedMemoryKey)
			}
			seen[place{entry.NUMANode, name}] = true
		}
	}
	return len(c.errors) == before
}

// checkReservedMemoryNodes reports whether the machine has each NUMA node that is named.
func (c *startCheck) checkReservedMemoryNodes() bool {
	present := c.host.Machine.NUMAIndex()
	for _, entry := range c.ReservedMemory {
		if len(present) > 0 && !slices.Contains(present, entry.NUMANode) {
			c.report(StartError{
				Fault: WrongForHost, Field: Field{reservedMemoryKey},
				Expected: "reservedMemory only on NUMA " + NewIDSet(present...).String(),
				Seen:     fmt.Sprintf("NUMA %d", entry.NUMANode),
			})
			return false
		}
	}
	return true
}

// checkReservedMemorySums is validateReservedMemory, and NewPolicyStatic.
func (c *startCheck) checkReservedMemorySums() {
	totals := map[Resource]resource.Quantity{Memory: {}}
	capacity := c.capacity()
	for name := range capacity {
		if name.IsHugepages() {
			totals[name] = resource.Quantity{}
		}
	}
	for _, entry := range c.ReservedMemory {
		for name, limit := range entry.Limits {
			total := totals[name]
			total.Add(limit.Amount)
			totals[name] = total
		}
	}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		needed, known := c.nodeReservation(name)
		if _, exists := capacity[name]; name.IsHugepages() && (!exists || !c.features().Has(ReservesHugepages)) {
			needed, known = resource.Quantity{}, true
		}
		total := totals[name]
		switch {
		case !known:
		case name == Memory && needed.IsZero():
			c.report(StartError{
				Fault: Conflict, Field: Field{reservedMemoryKey},
				Expected: "some memory in kubeReserved, systemReserved or evictionHard, and as much in reservedMemory",
				Seen:     "none in those three", Fix: setTo("100Mi", evictionHardKey, memorySignal), Uncertain: true,
			})
		case !total.Equal(needed):
			c.reportWrongSum(name, total, needed)
		}
	}
}

func (c *startCheck) reportWrongSum(name Resource, total, needed resource.Quantity) {
	e := StartError{
		Fault: WrongSum, Field: Field{reservedMemoryKey},
		Expected: fmt.Sprintf("%s of %s in reservedMemory", amountText(name, Value(needed)), Field{string(name)}),
		Seen:     amountText(name, Value(total)),
		Fix:      c.reservedMemoryWith(name, needed),
		// Flags may give reservedMemory, or reserve more than the files do.
		Uncertain: len(c.ReservedMemory) == 0 || name == Memory && needed.Cmp(total) < 0,
	}
	switch {
	case name == Memory:
		reserved, _ := c.reserved(Memory, c.features())
		e.Expected += fmt.Sprintf(" (%s of kubeReserved and systemReserved, %s of evictionHard)",
			amountText(name, Value(reserved)), amountText(name, Value(needed)-Value(reserved)))
		// A flag may also do without the eviction threshold.
		e.Uncertain = e.Uncertain || total.Equal(reserved)
	case c.features().Has(ReservesHugepages):
		e.Expected += ", as in kubeReserved and systemReserved"
	default:
		e.Expected = fmt.Sprintf("no %s in reservedMemory, since 1.%d cannot reserve hugepages", Field{string(name)}, c.minor)
	}
	c.report(e)
}

// reservedMemoryWith makes one type of memory add up to the amount, and changes as few entries as it can. It returns
// nil if no whole numbers of bytes do.
func (c *startCheck) reservedMemoryWith(name Resource, needed resource.Quantity) *Fix {
	left := Value(needed)
	if needed.CmpInt64(left) != 0 {
		return nil
	}
	entries := InUsualSpelling(c.ReservedMemory)
	if len(entries) == 0 {
		entries = firstReservation(c.host.Machine, name, left)
	}
	// The later entries keep what they have for as long as there is enough, and the first takes the rest.
	first := max(slices.IndexFunc(entries, func(entry MemoryReservation) bool { return entry.Amounts()[name] > 0 }), 0)
	for i := len(entries) - 1; i >= 0; i-- {
		share := min(left, entries[i].Amounts()[name])
		if i == first {
			share = left
		}
		left -= share
		entries[i].Limits[name] = StatedQuantity{Amount: name.Quantity(share)}
		if share == 0 {
			delete(entries[i].Limits, name)
		}
	}
	entries = slices.DeleteFunc(entries, func(entry MemoryReservation) bool { return len(entry.Limits) == 0 })
	return setTo(entries, reservedMemoryKey)
}

// firstReservation puts the amount on the first NUMA node that has as much, or else divides it among all that have any.
// The kubelet starts with more than a NUMA node has, but then miscounts what is free there.
func firstReservation(machine Machine, name Resource, amount int64) (entries []MemoryReservation) {
	entry := func(numa int, share int64) MemoryReservation {
		return MemoryReservation{NUMANode: numa, Limits: map[Resource]StatedQuantity{name: {Amount: name.Quantity(share)}}}
	}
	var candidates []int
	for _, numa := range machine.NUMA {
		switch reservable := numa.reservable()[name]; {
		case reservable >= amount:
			return []MemoryReservation{entry(numa.ID, amount)}
		case reservable > 0:
			candidates = append(candidates, numa.ID)
		}
	}
	switch {
	case len(candidates) == 0:
		return []MemoryReservation{entry(0, amount)}
	case name != Memory:
		// A share of hugepages need not be whole pages.
		return []MemoryReservation{entry(candidates[0], amount)}
	}
	// The caller gives the first entry what the rounding leaves over.
	const mebibyte = 1 << 20
	share := max(amount/int64(len(candidates))/mebibyte, 1) * mebibyte
	for _, numa := range candidates {
		entries = append(entries, entry(numa, share))
	}
	return entries
}
