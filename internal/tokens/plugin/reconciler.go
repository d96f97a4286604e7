package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/tokens"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// reconciler compares the kubelet's tokens with the free GPUs. It is for one goroutine.
type reconciler struct {
	Options
	cluster     *cluster
	resources   *podresources.Client
	checkpoints *podresources.CheckpointReader
	wake        func()

	// gpus is the last that were published.
	gpus  []tokens.GPU
	offer []kubelet.Device
	// endpoint is nil until a kubelet has accepted our registration.
	endpoint *endpoint
}

func newReconciler(cluster *cluster, options Options, wake func()) *reconciler {
	paths := podresources.Paths{DevicePlugins: options.DevicePluginDir}
	return &reconciler{
		Options: options, cluster: cluster, wake: wake,
		resources:   podresources.NewClient(options.PodResourcesSocket),
		checkpoints: podresources.NewCheckpointReader(paths, podresources.OpenOnHost),
	}
}

func (r *reconciler) close() {
	r.resources.Close()
	if r.endpoint != nil {
		r.endpoint.close()
	}
}

// reconcile sends the kubelet what it should have, and returns what keeps that from being exact.
func (r *reconciler) reconcile(ctx context.Context) error {
	if r.endpoint != nil && !r.endpoint.isConnected() {
		r.endpoint.close()
		r.endpoint = nil
	}
	gpus, known, clusterErr := r.cluster.gpus()
	if !known {
		// An empty list now would undo the work of the plugin that this one replaces.
		return clusterErr
	}
	// The kubelet deletes a driver's slices when either restarts. A pod that is already bound must still find its tokens,
	// and without slices the scheduler binds no other.
	if len(gpus) > 0 {
		r.gpus = gpus
	}
	resources, err := r.resources.Read(ctx)
	if err != nil && r.endpoint == nil {
		// A kubelet that starts may take plugins before it answers.
		return cmp.Or(r.send(ctx, tokens.Withdrawn(r.offer)), err)
	} else if err != nil {
		return err
	}
	saved, checkpointErr := r.savedTokens()
	list, _ := r.resources.Replies()
	holders, claimErr := r.cluster.holders(ctx, list)

	// What the kubelet has comes first, so that two plugins agree during a rolling update.
	current := onlyTokens(resources.Devices)
	offer := tokens.Offer(r.gpus, holders, slices.Concat(current, r.offer, saved))
	starting := mayBeStarting(current, saved, onlyTokens(resources.HeldDevices))
	if starting {
		offer = tokens.Withdrawn(offer)
	}
	if r.endpoint == nil || starting || !sameTokens(offer, current) || !sameTokens(offer, r.offer) {
		err = r.send(ctx, offer)
	}
	return cmp.Or(err, clusterErr, checkpointErr, claimErr)
}

// mayBeStarting reports whether the kubelet may have yet to admit its running pods again. Until then their tokens look free,
// and one that we moved would get its pod refused for topology. With no NUMA node on any token, none can be.
//
// A token that is in the checkpoint and in no listed pod may also be of a pod that has ended. The kubelet drops those when it
// is sent a list, unless it is starting. So the caller sends one each time, and the doubt ends.
func mayBeStarting(current, saved, held []kubelet.Device) bool {
	hasNUMA := func(token kubelet.Device) bool { return !token.NUMA.IsEmpty() }
	isUnlisted := func(token kubelet.Device) bool {
		return !slices.ContainsFunc(held, func(other kubelet.Device) bool { return other.ID == token.ID })
	}
	return !slices.ContainsFunc(current, hasNUMA) && slices.ContainsFunc(saved, isUnlisted)
}

// savedTokens returns those that the kubelet's checkpoint assigns.
func (r *reconciler) savedTokens() ([]kubelet.Device, error) {
	checkpoint, err := r.checkpoints.ReadDevices()
	if err != nil {
		return nil, fmt.Errorf("reading the kubelet's checkpoint: %w", err)
	}
	var saved []kubelet.Device
	for _, containers := range checkpoint.Entries {
		for _, devices := range containers {
			saved = append(saved, onlyTokens(devices)...)
		}
	}
	return saved, nil
}

// send registers first if need be. A node that never had a GPU is spared the resource.
func (r *reconciler) send(ctx context.Context, offer []kubelet.Device) (err error) {
	if len(offer) == 0 {
		return nil
	}
	if !sameTokens(offer, r.offer) {
		r.Log.Info("offering tokens", "numaNodes", describe(offer))
	}
	r.offer = offer
	if r.endpoint != nil {
		r.endpoint.send(offer)
		return nil
	}
	r.endpoint, err = register(ctx, r.DevicePluginDir, offer, r.wake)
	if err == nil {
		r.Log.Info("registered with the kubelet", "resource", kubelet.GPUToken)
	}
	return err
}

func onlyTokens(devices []kubelet.Device) []kubelet.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(device kubelet.Device) bool { return device.Resource != kubelet.GPUToken })
}

// sameTokens takes lists that are ordered by id.
func sameTokens(a, b []kubelet.Device) bool {
	return slices.EqualFunc(a, b, func(a, b kubelet.Device) bool { return a.ID == b.ID && a.NUMA.Equal(b.NUMA) })
}

func describe(offer []kubelet.Device) (nodes []string) {
	for _, token := range offer {
		nodes = append(nodes, cmp.Or(token.NUMA.String(), "none"))
	}
	return nodes
}
