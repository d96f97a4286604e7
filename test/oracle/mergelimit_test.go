//go:build linux

package oracle

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// maxCombinations lets through CPUs and memory on 8 NUMA nodes (255 × 255), and four resources on 4 (15⁴).
const maxCombinations = 70_000

var errSlowMerge = errors.New("too many combinations of hints")

type hintLists = map[string][]topologymanager.TopologyHint

// mergeLimit spares a run the merges that take the topology manager seconds or hours. The managers' hints pass through
// unchanged until there are too many combinations. Then the pod fails before anything more is allocated, just as if a
// device plugin had failed, and it is not judged.
type mergeLimit struct {
	// singleNodeOnly is set for the policy that drops all wider hints before it merges.
	singleNodeOnly bool
	combinations   int
	passed         []hintLists
	exceeded       bool
}

func (l *mergeLimit) count(lists hintLists, first bool) hintLists {
	if first {
		l.combinations, l.passed = 1, nil
	}
	l.passed = append(l.passed, lists)
	for _, hints := range lists {
		merged := 0
		for _, hint := range hints {
			if !l.singleNodeOnly || hint.NUMANodeAffinity == nil || hint.NUMANodeAffinity.Count() == 1 {
				merged++
			}
		}
		l.combinations *= max(merged, 1)
	}
	if l.combinations > maxCombinations {
		l.exceeded = true
		for _, passed := range l.passed {
			clear(passed)
		}
	}
	return lists
}

// limitedProvider is a manager under a mergeLimit.
type limitedProvider struct {
	topologymanager.HintProvider
	limit *mergeLimit
	// first marks the provider that is asked first for each merge.
	first bool
}

func (p limitedProvider) GetTopologyHints(
	logger klog.Logger, pod *corev1.Pod, c *corev1.Container, operation lifecycle.Operation,
) hintLists {
	return p.limit.count(p.HintProvider.GetTopologyHints(logger, pod, c, operation), p.first)
}

func (p limitedProvider) GetPodTopologyHints(
	logger klog.Logger, pod *corev1.Pod, operation lifecycle.Operation,
) hintLists {
	return p.limit.count(p.HintProvider.GetPodTopologyHints(logger, pod, operation), p.first)
}

func (p limitedProvider) Allocate(
	ctx context.Context, pod *corev1.Pod, c *corev1.Container, operation lifecycle.Operation,
) error {
	if p.limit.exceeded {
		return errSlowMerge
	}
	return p.HintProvider.Allocate(ctx, pod, c, operation)
}

func (p limitedProvider) AllocatePod(logger klog.Logger, pod *corev1.Pod, operation lifecycle.Operation) error {
	if p.limit.exceeded {
		return errSlowMerge
	}
	return p.HintProvider.AllocatePod(logger, pod, operation)
}
