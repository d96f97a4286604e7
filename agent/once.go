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
func ReadOnce(ctx context.Context, place Place, cluster *kube.Client) (capture.Scene, error) {
	kubelet := newKubeletReader(place)
	defer kubelet.client.Close()
	kubelet.read(ctx)
	scene := capture.Scene{
		Host: place.hostFS(), Kubelet: kubelet.recording(),
		Notes: capture.Notes{AnswersProblem: kubelet.problem, ResourceControl: place.resourceControl()},
	}
	scene.Kubelet.Node = &podresources.Node{Name: place.NodeName}
	var credentials *rest.Config
	if cluster != nil {
		if err := readCluster(ctx, cluster, place.NodeName, &scene); err != nil {
			return scene, err
		}
		credentials = cluster.Config
	}
	scene.Kubelet.Config = podresources.ReadConfig(ctx, place.Kubelet, credentials, scene.Kubelet.Node)
	return scene, nil
}

func readCluster(ctx context.Context, cluster *kube.Client, nodeName string, scene *capture.Scene) error {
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
	scene.Kubelet.Node = &nodes[0]
	localities, _ := resourceSlices.Once(ctx) // not every cluster has them
	scene.Notes.Localities = slices.Concat(localities...)
	scene.Kubelet.Pods, err = pods.Once(ctx)
	return err
}
