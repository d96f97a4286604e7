//go:build linux

package oracle

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// tries is how often a smaller scenario is played before it counts as passing, since the kubelet is random.
	tries = 3
	// maxShrinkPlays bounds the time that one failure takes.
	maxShrinkPlays = 600
)

// shrinker looks for a smaller scenario, on the same machine, that fails in the same way.
type shrinker struct {
	smallest failure
	plays    int
}

func shrink(found failure) failure {
	s := &shrinker{smallest: found}
	for range 2 {
		s.reduce(withFewerPods)
		s.reduce(withFewerSteps)
		s.reduce(withSmallerPods)
		s.reduce(withFewerOptions)
	}
	return s.smallest
}

// reduce takes each candidate that still fails. After a success it goes on at the same place among the new candidates.
func (s *shrinker) reduce(candidatesOf func(scenario) iter.Seq[scenario]) {
	candidates := slices.Collect(candidatesOf(s.smallest.scenario))
	for i := 0; i < len(candidates) && s.plays < maxShrinkPlays; {
		if s.stillFails(candidates[i]) {
			candidates = slices.Collect(candidatesOf(s.smallest.scenario))
		} else {
			i++
		}
	}
}

func (s *shrinker) stillFails(candidate scenario) bool {
	for range tries {
		s.plays++
		failures, err := candidate.play(newTally())
		if err != nil {
			return false
		}
		for _, found := range failures {
			if found.kind == s.smallest.kind {
				s.smallest = found
				return true
			}
		}
	}
	return false
}

// withFewerPods drops all steps of a run of pods, the long runs first.
func withFewerPods(s scenario) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		last := s.steps[len(s.steps)-1].pod
		for _, length := range []int{podsPerScenario, 8, 3, 1} {
			for first := 0; first < last; first += length {
				smaller := s
				smaller.steps = slices.DeleteFunc(slices.Clone(s.steps), func(step step) bool {
					return step.pod >= first && step.pod < min(first+length, last)
				})
				if len(smaller.steps) < len(s.steps) && !yield(smaller) {
					return
				}
			}
		}
	}
}

func withFewerSteps(s scenario) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		for i, step := range s.steps {
			smaller := s
			smaller.steps = slices.Clone(s.steps)
			switch {
			case step.action != admit:
				smaller.steps = slices.Delete(smaller.steps, i, i+1)
			case step.restartAgent:
				smaller.steps[i].restartAgent = false
			default:
				continue
			}
			if !yield(smaller) {
				return
			}
		}
	}
}

func withSmallerPods(s scenario) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		for i, step := range s.steps {
			if step.manifest == nil {
				continue
			}
			for _, manifest := range smallerManifests(step.manifest) {
				smaller := s
				smaller.steps = slices.Clone(s.steps)
				smaller.steps[i].manifest = manifest
				if !yield(smaller) {
					return
				}
			}
		}
	}
}

// smallerManifests each lack one container, the pod-level resources, or one resource.
func smallerManifests(spec *corev1.PodSpec) (smaller []*corev1.PodSpec) {
	addCopy := func() *corev1.PodSpec {
		smaller = append(smaller, spec.DeepCopy())
		return smaller[len(smaller)-1]
	}
	drop := func(r *corev1.ResourceRequirements, name corev1.ResourceName) {
		delete(r.Requests, name)
		delete(r.Limits, name)
	}
	for i := range spec.InitContainers {
		changed := addCopy()
		changed.InitContainers = slices.Delete(changed.InitContainers, i, i+1)
	}
	for i := range spec.Containers {
		if len(spec.Containers) > 1 {
			changed := addCopy()
			changed.Containers = slices.Delete(changed.Containers, i, i+1)
		}
	}
	if spec.Resources != nil {
		addCopy().Resources = nil
		for _, name := range resourceNames(*spec.Resources) {
			drop(addCopy().Resources, name)
		}
	}
	for i, c := range containersOf(spec) {
		for _, name := range resourceNames(c.Resources) {
			drop(&containersOf(addCopy())[i].Resources, name)
		}
	}
	return smaller
}

func withFewerOptions(s scenario) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		for _, option := range slices.Sorted(maps.Keys(s.config.cpuOptions)) {
			smaller := s
			smaller.config.cpuOptions = maps.Clone(s.config.cpuOptions)
			delete(smaller.config.cpuOptions, option)
			if !yield(smaller) {
				return
			}
		}
		if s.mirrored {
			s.mirrored = false
			yield(s)
		}
	}
}
