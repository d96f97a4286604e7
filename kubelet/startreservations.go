package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/api/quantity"
)

// This file has the rules on what the node reserves: getReservedCPUs and parseResourceList in
// cmd/kubelet/app/server.go, and cm/node_container_manager_linux.go.

const reservedCPUsKey = "reservedSystemCPUs"

// reservationList is kubeReserved or systemReserved.
type reservationList struct {
	key     string
	amounts map[Resource]string
}

// reservationLists leaves out the amounts of CPU if reservedSystemCPUs replaces them.
func (s *Settings) reservationLists() []reservationList {
	lists := []reservationList{{"kubeReserved", s.KubeReserved}, {"systemReserved", s.SystemReserved}}
	if s.ReservedSystemCPUs != "" {
		for i := range lists {
			lists[i].amounts = maps.Clone(lists[i].amounts)
			delete(lists[i].amounts, CPU)
		}
	}
	return lists
}

// reserved adds up one resource of kubeReserved and systemReserved. It reports false if an amount is not valid.
func (s *Settings) reserved(name Resource, features Features) (sum resource.Quantity, valid bool) {
	for _, list := range s.reservationLists() {
		text, isStated := list.amounts[name]
		if !isStated {
			continue
		}
		amount, err := quantity.Parse(text)
		if err != nil || amount.Sign() < 0 {
			return sum, false
		}
		if name == CPU && features.Has(RoundsReservedCPU) && amount.AsApproximateFloat64() <= MaxID {
			amount.SetMilli((amount.ScaledValue(resource.Micro) + 500) / 1000)
		}
		sum.Add(amount)
	}
	return sum, true
}

// reservedCPUCount returns how many CPUs the static policy picks to reserve, where reservedSystemCPUs names none.
func (s *Settings) reservedCPUCount(config Config) int {
	sum, _ := s.reserved(CPU, config.Features())
	return int(Value(sum))
}

func (c *startCheck) features() Features {
	return Config{FeatureGates: c.FeatureGates}.featuresOf(c.minor)
}

func (c *startCheck) checkReservations() {
	c.checkReservedCPUs()
	for _, list := range c.reservationLists() {
		for _, name := range slices.Sorted(maps.Keys(list.amounts)) {
			c.checkReservedAmount(list.key, name, list.amounts[name])
		}
	}
	capacity := c.capacity()
	for _, name := range capacity.names() {
		c.checkReservationFits(name, capacity[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.QOSReserved)) {
		text := c.QOSReserved[name]
		percent, err := strconv.Atoi(strings.TrimRight(text, "%"))
		isValid := strings.HasSuffix(text, "%") && err == nil && percent >= 0 && percent <= 100
		if checkName(c, name, []Resource{Memory}, "qosReserved") && !isValid {
			c.invalid(quote(text), "a whole percentage from 0% to 100%", "qosReserved", string(name))
		}
	}
}

func (c *startCheck) checkReservedCPUs() {
	list := c.ReservedSystemCPUs
	if list == "" {
		return
	}
	if c.KubeReservedCgroup != "" || c.SystemReservedCgroup != "" {
		c.report(StartError{
			Fault: Conflict, Field: Field{reservedCPUsKey},
			Expected: "no kubeReservedCgroup or systemReservedCgroup beside reservedSystemCPUs", Seen: "both",
		})
	}
	// The kubelet's cpuset.Parse has no bound, and would take gigabytes for 0-999999999. Unlike ours, it takes no space.
	cpus, err := ParseIDSet(list)
	if err != nil || list != strings.TrimSpace(list) {
		e := StartError{
			Fault: InvalidValue, Field: Field{reservedCPUsKey},
			Expected: "reservedSystemCPUs to be a list such as 0-1,32-33, without spaces", Seen: quote(list),
		}
		if meant, err := ParseIDSet(strings.ReplaceAll(list, " ", "")); err == nil && !meant.IsEmpty() {
			e.Fix = setTo(meant.String(), reservedCPUsKey)
		}
		c.report(e)
		return
	}
	online := c.host.Machine.CPUs()
	if absent := cpus.Difference(online); !online.IsEmpty() && !absent.IsEmpty() {
		e := StartError{
			Fault: WrongForHost, Field: Field{reservedCPUsKey},
			Expected: fmt.Sprintf("only online CPUs (%s) in reservedSystemCPUs", shorten(online.String())),
			Seen:     shorten(absent.String()),
		}
		if left := cpus.Intersection(online); !left.IsEmpty() {
			e.Fix = setTo(left.String(), reservedCPUsKey)
		}
		c.report(e)
	}
}

// checkSomeCPUIsReserved is for the static policy, whose shared pool must never be empty.
func (c *startCheck) checkSomeCPUIsReserved() {
	sum, valid := c.reserved(CPU, c.features())
	if c.ReservedSystemCPUs != "" || !valid || !sum.IsZero() {
		return
	}
	c.report(StartError{
		Fault: Conflict, Field: Field{reservedCPUsKey},
		Expected: "reservedSystemCPUs, or cpu in kubeReserved or systemReserved, under the static CPU policy",
		Seen:     "no reserved CPU", Fix: setTo("1", "kubeReserved", string(CPU)), Uncertain: true,
	})
}

func (c *startCheck) checkReservedAmount(key string, name Resource, text string) {
	names := []Resource{CPU, Memory, "ephemeral-storage", "pid"}
	if c.features().Has(ReservesHugepages) {
		names = append(names, hugepagesPrefix+"<size>")
	}
	isHugepages := name.IsHugepages() && c.features().Has(ReservesHugepages)
	if !isHugepages && !checkName(c, name, names, key) {
		return
	}
	amount, err := quantity.Parse(text)
	if err != nil || amount.Sign() < 0 {
		c.invalid(quote(text), "a quantity, 0 or more, such as 500m or 1Gi", key, string(name))
		return
	}
	if !isHugepages {
		return
	}
	page, err := quantity.Parse(strings.TrimPrefix(string(name), hugepagesPrefix))
	if err != nil || page.Sign() <= 0 || Value(amount)%Value(page) != 0 {
		c.invalid(quote(text), "a whole number of pages, of a size such as 2Mi", key, string(name))
	}
}

// capacity returns as much of the Node's capacity as the machine shows.
func (c *startCheck) capacity() Amounts {
	capacity := Amounts{}
	machine := c.host.Machine
	if cpus := machine.CPUs().Size(); cpus > 0 {
		capacity[CPU] = int64(cpus)
	}
	for _, node := range machine.NUMA {
		for name, amount := range node.Memory {
			capacity[name] += amount
		}
	}
	if capacity[Memory] == 0 {
		delete(capacity, Memory)
	}
	return capacity
}

// names differs from Resources in that it has those of which there is none.
func (a Amounts) names() []Resource { return slices.Sorted(maps.Keys(a)) }

// nodeReservation is GetNodeAllocatableReservation. It reports false if the amount cannot be worked out.
func (c *startCheck) nodeReservation(name Resource) (sum resource.Quantity, known bool) {
	sum, known = c.reserved(name, c.features())
	if name == Memory {
		threshold, valid := c.hardThreshold(memorySignal, c.host.Machine.MemoryCapacity())
		sum.Add(threshold)
		known = known && valid
	}
	return sum, known
}

// checkReservationFits is validateNodeAllocatable.
func (c *startCheck) checkReservationFits(name Resource, capacity int64) {
	sum, known := c.nodeReservation(name)
	if !known || sum.CmpInt64(capacity) <= 0 || name.IsHugepages() && !c.features().Has(ReservesHugepages) {
		return
	}
	key := "kubeReserved"
	if _, isStated := c.KubeReserved[name]; !isStated {
		key = "systemReserved"
	}
	c.report(StartError{
		Fault: WrongForHost, Field: Field{key, string(name)},
		Expected: fmt.Sprintf("at most the machine's %s of %s to be reserved", amountText(name, capacity), name),
		Seen:     shorten(sum.String()),
	})
}

func amountText(name Resource, amount int64) string {
	spelt := name.Quantity(amount)
	return spelt.String()
}
