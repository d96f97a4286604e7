package corpus_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func TestEveryRecordedStepEqualsTheKubeletsAllocations(t *testing.T) {
	steps, root := fixture.Steps(t), fixture.Machine(t)
	if len(steps) != 29 {
		t.Fatalf("found %d steps, want 29", len(steps))
	}
	for _, step := range steps {
		t.Run(step, func(t *testing.T) {
			fixture.SetKubelet(t, root, fixture.Recording(step))
			report, err := capture.Replay(os.DirFS(root), time.Now())
			fixture.Must(t, err)
			if condition := report.Node.Condition(kubelet.AllocationsCurrent); !report.Complete || condition.Status != kubelet.True {
				t.Errorf("the reading is not whole: %+v", condition)
			}
			zones, files := codec.Zones(report.Node), fixture.RecordedFiles(t, step)
			got := fixture.PublishedFree(zones)
			if strings.HasPrefix(step, "none/") {
				// With the managers off, the kubelet keeps allocations of devices alone.
				for key := range got {
					if !strings.Contains(key, "lab.test") {
						delete(got, key)
					}
				}
			}
			if diff := cmp.Diff(files.Free(t), got); diff != "" {
				t.Errorf("free (-kubelet +published):\n%s", diff)
			}
			for _, consumer := range fixture.Consumers(zones) {
				if !slices.ContainsFunc(files.Pods, func(pod corev1.Pod) bool {
					ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
					return !ended && consumer == fmt.Sprintf("%s/%s/%s", pod.Namespace, pod.Name, pod.UID)
				}) {
					t.Errorf("consumer %s is not a live pod", consumer)
				}
			}
		})
	}
}
