package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/podresources"
)

// ReadOnce takes one reading of this machine. It needs no kubelet, and cluster may be nil.
func ReadOnce(ctx context.Context, place Place, cluster *kube.Client) (capture.Snapshot, error) {
	kubelet := newKubeletReader(place)
	defer kubelet.client.Close()
	kubelet.read(ctx)
	snapshot := capture.Snapshot{
		Host: place.hostFS(), Kubelet: kubelet.recording(),
		Notes: capture.Notes{AnswersProblem: kubelet.problem, ResourceControl: place.resourceControl()},
	}
	snapshot.Kubelet.Node = &podresources.Node{Name: place.NodeName}
	var credentials *rest.Config
	if cluster != nil {
		if err := readCluster(ctx, cluster, place.NodeName, &snapshot); err != nil {
			return snapshot, err
		}
		credentials = cluster.Config
	}
	snapshot.Kubelet.Config = podresources.ReadConfig(ctx, place.Kubelet, credentials, snapshot.Kubelet.Node)
	return snapshot, nil
}

func readCluster(ctx context.Context, cluster *kube.Client, nodeName string, snapshot *capture.Snapshot) error {
	ignore := func() {}
	node, nodeErr := podresources.WatchNode(cluster, nodeName, ignore)
	pods, podsErr := podresources.WatchPods(cluster, nodeName, ignore)
	resourceSlices, slicesErr := podresources.WatchSlices(cluster, nodeName, ignore)
	if err := cmp.Or(nodeErr, podsErr, slicesErr); err != nil {
		return err
	}
	nodes, err := node.Once(ctx)
	if err != nil {
		return err
	} else if len(nodes) == 0 {
		return fmt.Errorf("the cluster has no Node %q: pass --node-name", nodeName)
	}
	snapshot.Kubelet.Node = &nodes[0]
	localities, _ := resourceSlices.Once(ctx) // not every cluster has them
	snapshot.Notes.Localities = slices.Concat(localities...)
	snapshot.Kubelet.Pods, err = pods.Once(ctx)
	return err
}
