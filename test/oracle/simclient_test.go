//go:build linux && !next

package oracle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/numascout/numascout/api/cnr"
)

// This file is the API server, as the scheduler's clients see it. The simulation answers for pods, Nodes, claims and
// CustomNodeResources. client-go's fake keeps the rest.

var errNoReply = errors.New("http2: client connection lost")

type simClient struct {
	*fake.Clientset
	sim *simulation
}

func (c simClient) CoreV1() typedcorev1.CoreV1Interface {
	return coreClient{c.Clientset.CoreV1(), c.sim}
}

type coreClient struct {
	typedcorev1.CoreV1Interface
	sim *simulation
}

func (c coreClient) Pods(string) typedcorev1.PodInterface { return podClient{sim: c.sim} }

func (c coreClient) Nodes() typedcorev1.NodeInterface { return nodeClient{sim: c.sim} }

// podClient's interface is nil, so that a call which the simulation does not expect fails it.
type podClient struct {
	typedcorev1.PodInterface
	sim *simulation
}

func (c podClient) List(ctx context.Context, _ metav1.ListOptions) (*corev1.PodList, error) {
	// The informer's own wait before it lists again is random, and would keep a plan from repeating.
	select {
	case <-time.After(time.Until(c.sim.podsListableAt)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer c.sim.lock()()
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: c.sim.nextVersion()}}
	for _, pod := range c.sim.pods {
		list.Items = append(list.Items, *pod.stored)
	}
	c.sim.podWatch.listed()
	return list, nil
}

func (c podClient) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	defer c.sim.lock()()
	return c.sim.podWatch.start(), nil
}

func (c podClient) find(name string) (*simPod, error) {
	if pod := c.sim.podNamed(name); pod != nil {
		return pod, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
}

func (c podClient) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	defer c.sim.lock()()
	if c.sim.isUnder(killAPIServer) {
		return nil, errNoReply
	}
	pod, err := c.find(name)
	if err != nil {
		return nil, err
	}
	return pod.stored, nil
}

// failureTime is how long a binding takes to fail. It does not end at the same time as an event.
const failureTime = 200*time.Millisecond + cycleTime/4

func (c podClient) Bind(ctx context.Context, binding *corev1.Binding, _ metav1.CreateOptions) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := c.bind(binding)
	if err != nil {
		select {
		case <-time.After(failureTime):
		case <-ctx.Done():
		}
	}
	return err
}

func (c podClient) bind(binding *corev1.Binding) error {
	s := c.sim
	defer s.lock()()
	pod, err := c.find(binding.Name)
	if err != nil {
		return err
	}
	if pod.assumedOn == nil {
		s.bindings = append(s.bindings, pod)
	}
	// The first requests that find the API server dying are still stored.
	isLost := s.isUnder(loseRequests) || s.isUnder(killAPIServer) && pod.number%2 == 0
	switch {
	case isLost:
		s.note("the binding of %s to %s is lost", pod, binding.Target.Name)
		s.nodeNamed(binding.Target.Name).lostBindingFailsAt = time.Now().Add(failureTime)
	case pod.node != nil || pod.stored.DeletionTimestamp != nil:
		return apierrors.NewConflict(corev1.Resource("pods/binding"), binding.Name, errors.New("pod is already assigned"))
	default:
		s.nodeNamed(binding.Target.Name).receive(pod)
		if !s.isUnder(loseReplies) && !s.isUnder(killAPIServer) {
			return nil
		}
		s.note("the reply is lost")
	}
	s.count(playedLostBinding)
	pod.dueFrom = time.Now().Add(maxBackoff)
	return errNoReply
}

// Patch is how the scheduler writes a pod's status.
func (c podClient) Patch(
	_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string,
) (*corev1.Pod, error) {
	defer c.sim.lock()()
	pod, err := c.find(name)
	if err != nil {
		return nil, err
	}
	text, err := strategicpatch.StrategicMergePatch(toJSON(corev1.Pod{Status: pod.stored.Status}), patch, corev1.Pod{})
	if err != nil {
		return nil, err
	}
	var patched corev1.Pod
	if err := json.Unmarshal(text, &patched); err != nil {
		return nil, err
	}
	c.sim.updatePod(pod, func(stored *corev1.Pod) { stored.Status = patched.Status })
	return pod.stored, nil
}

// Delete is an eviction. The simulation judges it when the cycle is over, and then carries it out.
func (c podClient) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	defer c.sim.lock()()
	pod, err := c.find(name)
	if err == nil {
		c.sim.victims = append(c.sim.victims, pod)
	}
	return err
}

type nodeClient struct {
	typedcorev1.NodeInterface
	sim *simulation
}

func (c nodeClient) List(context.Context, metav1.ListOptions) (*corev1.NodeList, error) {
	defer c.sim.lock()()
	list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: c.sim.nextVersion()}}
	for _, node := range c.sim.nodes {
		list.Items = append(list.Items, *node.stored)
	}
	c.sim.nodeWatch.listed()
	return list, nil
}

func (c nodeClient) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	defer c.sim.lock()()
	return c.sim.nodeWatch.start(), nil
}

// objectTransport serves CustomNodeResources as JSON, since NUMAFit has a client of its own for them.
type objectTransport struct{ sim *simulation }

func (t objectTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer t.sim.lock()()
	response := &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:       http.NoBody,
	}
	switch query := request.URL.Query(); {
	case query.Has("sendInitialEvents"):
		response.StatusCode = http.StatusUnprocessableEntity
	case query.Has("watch"):
		response.Body = streamObjects(request.Context(), t.sim.objectWatch.start())
	default:
		var objects []*cnr.CustomNodeResource
		for _, node := range t.sim.nodes {
			objects = append(objects, node.agent.stored)
		}
		text := fmt.Appendf(nil, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":%q},"items":%s}`,
			cnr.APIVersion, cnr.Kind, t.sim.nextVersion(), toJSON(objects))
		response.Body = io.NopCloser(bytes.NewReader(text))
		t.sim.objectWatch.listed()
	}
	return response, nil
}

func streamObjects(ctx context.Context, events watch.Interface) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for {
			select {
			case event := <-events.ResultChan():
				// This fails only once the scheduler has stopped.
				_, _ = fmt.Fprintf(writer, `{"type":%q,"object":%s}`+"\n", event.Type, toJSON(event.Object))
			case <-ctx.Done():
				return
			}
		}
	}()
	return reader
}
