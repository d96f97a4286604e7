package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/api/quantity"
)

// This file is ParseThresholdConfig in eviction/helpers.go.

const (
	evictionHardKey = "evictionHard"
	// memorySignal's hard threshold is part of what the node reserves.
	memorySignal = "memory.available"
)

func evictionSignals() []string {
	return []string{
		memorySignal, "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
		"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
	}
}

// threshold is an amount or a share of the capacity.
type threshold struct {
	amount resource.Quantity
	// share has the kubelet's precision, on which the exact number of bytes depends.
	share   float32
	isShare bool
}

func parseThreshold(text string) (parsed threshold, err error) {
	if !strings.HasSuffix(text, "%") {
		parsed.amount, err = quantity.Parse(text)
		return parsed, err
	}
	percent, err := strconv.ParseFloat(strings.TrimRight(text, "%"), 32)
	return threshold{share: float32(percent) / 100, isShare: true}, err
}

// turnsThresholdOff reports whether the text stands for no threshold.
func turnsThresholdOff(text string) bool { return text == "0%" || text == "100%" }

func isValidThreshold(text string) bool {
	parsed, err := parseThreshold(text)
	isOutOfRange := parsed.share < 0 || parsed.share > 1 || !parsed.isShare && parsed.amount.Sign() <= 0
	return err == nil && !isOutOfRange
}

// hardThreshold is hardEvictionReservation in cm/helpers.go. It reports false if the amount cannot be worked out.
func (s *Settings) hardThreshold(signal string, capacity int64) (amount resource.Quantity, known bool) {
	text, isStated := s.EvictionHard[signal]
	if !isStated || turnsThresholdOff(text) {
		return amount, true
	}
	parsed, _ := parseThreshold(text)
	if !parsed.isShare {
		return parsed.amount, isValidThreshold(text)
	}
	return Memory.Quantity(int64(float64(capacity) * float64(parsed.share))), capacity > 0 && isValidThreshold(text)
}

func (c *startCheck) checkEviction() {
	const threshold = "a quantity above 0, or a percentage from 0% to 100%"
	c.checkSignals(evictionHardKey, c.EvictionHard, threshold, isValidThreshold)
	c.checkSignals("evictionSoft", c.EvictionSoft, threshold, isValidThreshold)
	c.checkSignals("evictionSoftGracePeriod", c.EvictionSoftGracePeriod, "a duration, 0 or more, such as 90s",
		func(text string) bool {
			period, err := time.ParseDuration(text)
			return err == nil && period >= 0
		})
	c.checkSignals("evictionMinimumReclaim", c.EvictionMinimumReclaim, "a quantity, 0 or more, or a percentage above 0%",
		func(text string) bool {
			parsed, err := parseThreshold(text)
			isOutOfRange := parsed.amount.Sign() < 0 || parsed.isShare && parsed.share <= 0
			return err == nil && !isOutOfRange
		})

	for _, signal := range evictionSignals() {
		text, isStated := c.EvictionSoft[signal]
		if _, hasPeriod := c.EvictionSoftGracePeriod[signal]; isStated && !turnsThresholdOff(text) && !hasPeriod {
			c.report(StartError{
				Fault: Conflict, Field: Field{"evictionSoftGracePeriod", signal},
				Expected: fmt.Sprintf("%s in evictionSoftGracePeriod, since evictionSoft has it", signal), Seen: "none",
				Uncertain: len(c.EvictionSoftGracePeriod) == 0,
			})
		}
	}
}

func (c *startCheck) checkSignals(key string, bySignal map[string]string, expected string, isValid func(string) bool) {
	for _, signal := range slices.Sorted(maps.Keys(bySignal)) {
		if checkName(c, signal, evictionSignals(), key) && !isValid(bySignal[signal]) {
			c.invalid(quote(bySignal[signal]), expected, key, signal)
		}
	}
}
