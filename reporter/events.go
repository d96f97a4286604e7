package reporter

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

const (
	// The burst allows one Event for each pod of a full node. After it, one is sent per eventInterval.
	eventBurst    = 128
	eventInterval = 10 * time.Second
	eventQueue    = 256
)

// Events records Kubernetes Events, in the background and at a bounded rate. We do not use
// client-go's recorder: it needs permission to patch Events, and it drops an Event after a dozen
// failed attempts, so a transition during a long outage would be lost.
type Events struct {
	resource *kube.Resource
	log      *slog.Logger
	node     corev1.ObjectReference
	queue    chan *corev1.Event
	count    atomic.Int64
}

func newEvents(client *kube.Client, options Options) (*Events, error) {
	resource, err := client.Core("events")
	if err != nil {
		return nil, err
	}
	return &Events{
		resource: resource,
		log:      options.Log,
		queue:    make(chan *corev1.Event, eventQueue),
		// The kubelet also uses the Node's name as its UID, and kubectl describe searches for that.
		node: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "Node",
			Name:       options.NodeName,
			UID:        types.UID(options.NodeName),
		},
	}, nil
}

// Run sends Events until the context ends.
func (e *Events) Run(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(eventInterval), eventBurst)
	for limiter.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case event := <-e.queue:
			e.deliver(ctx, event)
		}
	}
}

// deliver retries an Event for as long as an outage lasts. It drops one that the server refuses.
func (e *Events) deliver(ctx context.Context, event *corev1.Event) {
	var backoff kube.Backoff
	for {
		err := e.send(ctx, event)
		if err == nil || apierrors.IsAlreadyExists(err) {
			return
		}
		if kube.IsRejection(err) {
			e.log.Warn(
				"the API server refused an Event, so it is only in the object and in numascout status",
				"reason",
				event.Reason,
				"error",
				err,
			)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.resource.RetryAfter() + backoff.After(err)):
		}
	}
}

func (e *Events) send(ctx context.Context, event *corev1.Event) error {
	_, err := e.resource.Create(ctx, event.Namespace, plainjson.Encode(event))
	return err
}

func (e *Events) newEvent(about corev1.ObjectReference, eventType, reason, message string) *corev1.Event {
	now := metav1.Now()
	// The name is chosen here, not by the server, so that a retry cannot create a second Event.
	prefix := strings.TrimRight(fmt.Sprintf("%.200s", about.Name), ".-")
	name := fmt.Sprintf("%s.%x", prefix, now.UnixNano()+e.count.Add(1))
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: name, Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault)},
		InvolvedObject: about,
		Type:           eventType,
		Reason:         reason,
		Message:        message,
		Source:         corev1.EventSource{Component: kube.FieldManager, Host: e.node.Name},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}

// record queues an Event, and never blocks. If the queue is full the Event is dropped, since the
// objects and the log carry the same information.
func (e *Events) record(event *corev1.Event) {
	select {
	case e.queue <- event:
	default:
	}
}

// Conditions records an Event for each condition that has made a transition.
func (e *Events) Conditions(before, after []kubelet.Condition) {
	for _, condition := range after {
		old := kubelet.Node{Conditions: before}.Condition(condition.Type)
		if isTransition(old, condition) {
			e.record(e.transition(condition))
		}
	}
}

func isTransition(old, current kubelet.Condition) bool {
	if current.Status != kubelet.True {
		return old.Status != current.Status || old.Reason != current.Reason
	}
	// A condition that starts out True is not worth an Event, except that AgentReady marks a start.
	if old.Reason == "" && current.Type != kubelet.AgentReady {
		return false
	}
	return old.Status != kubelet.True
}

func (e *Events) transition(condition kubelet.Condition) *corev1.Event {
	eventType := corev1.EventTypeWarning
	if condition.Status == kubelet.True || condition.Type == kubelet.AgentReady {
		eventType = corev1.EventTypeNormal
	}
	message := condition.Reason
	if condition.Message != "" {
		message += ": " + condition.Message
	}
	return e.newEvent(e.node, eventType, string(condition.Type)+string(condition.Status), message)
}

// Last sends a transition without queueing it, for use when the process is about to end.
func (e *Events) Last(ctx context.Context, condition kubelet.Condition) error {
	return e.send(ctx, e.transition(condition))
}
