package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// watched is what the three sources that watch the API server have in common.
type watched[V any] struct {
	// watch is nil if there is no cluster.
	watch    *kube.Watch[V]
	changed  changeFlag
	hasTried bool
}

func newWatched[V any](
	env environment, open func(*kube.Client, string, func()) (*kube.Watch[V], error),
) (*watched[V], error) {
	w := &watched[V]{changed: changeFlag{wake: env.wake}}
	if env.cluster == nil {
		return w, nil
	}
	var err error
	w.watch, err = open(env.nodeClient(), env.NodeName, w.changed.raise)
	return w, err
}

func (w *watched[V]) run(ctx context.Context) { w.watch.Run(ctx) }

func (w *watched[V]) tried() bool { return w.hasTried }

// take returns the watch's snapshot if that has changed since the last call.
func (w *watched[V]) take() (snapshot kube.Snapshot[V], changed bool) {
	if !w.changed.take() {
		return snapshot, false
	}
	snapshot = w.watch.Snapshot()
	w.hasTried = snapshot.Tried()
	return snapshot, true
}

func (w *watched[V]) part(name, noun string) debug.Part {
	snapshot := w.watch.Snapshot()
	succeeded := snapshot.Lost
	if snapshot.Synced {
		succeeded = time.Now()
	}
	return sourcePart(name, words.Count(len(snapshot.Items), noun), w.watch.Problem(), succeeded, snapshot.Items)
}

// nodeSource watches the agent's own Node.
type nodeSource struct{ *watched[podresources.Node] }

func newNodeSource(env environment) (source, error) {
	w, err := newWatched(env, podresources.WatchNode)
	return nodeSource{w}, err
}

func (s nodeSource) update(_ context.Context, r *readings) bool {
	snapshot, changed := s.take()
	if !changed {
		return false
	}
	r.nodeTried = snapshot.Tried()
	r.node = nil
	// The Snapshot keeps the last Node after a deletion, because the kubelet's version is still the same.
	if len(snapshot.Items) > 0 {
		r.node = &snapshot.Items[0]
		r.Kubelet.Node = r.node
		r.Notes.UnhealthyDevices = r.node.UnhealthyDevices
	}
	return true
}

func (s nodeSource) readOnce(ctx context.Context, r *readings) error {
	if s.watch == nil {
		return nil
	}
	nodes, err := s.watch.Once(ctx)
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return fmt.Errorf("the cluster has no Node %q: pass --node-name", r.Kubelet.Node.Name)
	}
	s.update(ctx, r)
	return nil
}

func (s nodeSource) describe(r *readings, status *debug.Status) {
	part := s.part("Node", "Node")
	if part.Working && r.node == nil {
		part.Working = false
		part.Detail = fmt.Sprintf("there is no Node %q: check --node-name", r.Kubelet.Node.Name)
	}
	status.Sources = append(status.Sources, part)
}

// podSource watches the node's pods.
type podSource struct {
	*watched[kubelet.Pod]
	refused *refusedPods
}

func newPodSource(env environment) (source, error) {
	refused := &refusedPods{}
	open := func(client *kube.Client, nodeName string, changed func()) (*kube.Watch[kubelet.Pod], error) {
		return podresources.WatchPods(client, nodeName, refused.note, changed)
	}
	w, err := newWatched(env, open)
	return podSource{w, refused}, err
}

func (s podSource) update(_ context.Context, r *readings) bool {
	snapshot, changed := s.take()
	if !changed {
		return false
	}
	r.setPods(s.refused.addTo(snapshot.Items), snapshot.Synced)
	return true
}

func (r *readings) setPods(pods []kubelet.Pod, synced bool) {
	r.Kubelet.Pods = pods
	r.Notes.PodsOutdated = !synced
	// The kubelet hears of the same change at the same moment, and may act on it without writing a file.
	if r.kubeletCalls.watchProblem != "" || r.PodResources == nil || listMayLag(r.PodResources.Pods, pods) {
		r.kubeletCalls.followUp = deadline.Earliest(r.kubeletCalls.followUp, r.now.Add(followUpDelay))
		r.wakeAt(r.kubeletCalls.followUp)
	}
}

// listMayLag reports whether List has a pod that has ended or gone, or lacks one that is admitted. Most changes
// to a pod are neither, and an admission that is still to come will change a file or a cgroup.
func listMayLag(listed []kubelet.ListedPod, pods []kubelet.Pod) bool {
	liveAndListed := 0
	for i := range pods {
		pod := &pods[i]
		if pod.Ended() {
			continue
		}
		_, isListed := slices.BinarySearchFunc(listed, pod.Ref.PodName, func(l kubelet.ListedPod, name kubelet.PodName) int {
			return kubelet.ComparePodRefs(kubelet.PodRef{PodName: l.Name}, kubelet.PodRef{PodName: name})
		})
		if isListed {
			liveAndListed++
		} else if pod.Admitted || pod.Phase == kubelet.PodRunning {
			return true
		}
	}
	return liveAndListed != len(listed)
}

func (s podSource) readOnce(ctx context.Context, r *readings) error {
	if s.watch == nil {
		return nil
	}
	_, err := s.watch.Once(ctx)
	s.update(ctx, r)
	return err
}

func (s podSource) describe(_ *readings, status *debug.Status) {
	status.Sources = append(status.Sources, s.part("pods", "pod"))
}

// sliceSource watches the node's ResourceSlices, which say on which NUMA nodes DRA devices lie.
type sliceSource struct {
	*watched[[]kubelet.SliceDevice]
}

func newSliceSource(env environment) (source, error) {
	w, err := newWatched(env, podresources.WatchSlices)
	return sliceSource{w}, err
}

// tried is always true, because only the audit needs the slices and the first write need not wait.
func (sliceSource) tried() bool { return true }

func (s sliceSource) update(_ context.Context, r *readings) bool {
	snapshot, changed := s.take()
	if changed {
		r.Notes.SliceDevices = slices.Concat(snapshot.Items...)
	}
	return changed
}

func (s sliceSource) readOnce(ctx context.Context, r *readings) error {
	if s.watch != nil {
		_, _ = s.watch.Once(ctx) // Not every cluster serves ResourceSlices.
		s.update(ctx, r)
	}
	return nil
}

func (s sliceSource) describe(_ *readings, status *debug.Status) {
	part := s.part("ResourceSlices", "slice")
	if apierrors.IsNotFound(s.watch.Snapshot().Err) {
		part.Working = true
		part.Detail = "not served before Kubernetes 1.34"
	}
	status.Sources = append(status.Sources, part)
}
