package reporter

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
)

const (
	// A finding on each of a full node's pods is told at once. Past that, Events wait their turn.
	eventBurst, eventInterval = 128, 10 * time.Second
	eventQueue                = 256
)

// Events records Kubernetes Events, in the background and at a bounded rate. client-go's recorder
// would link an OpenAPI parser of 3 MB, to merge repeats that transitions do not have.
type Events struct {
	resource *kube.Resource
	log      *slog.Logger
	node     corev1.ObjectReference
	queue    chan *corev1.Event
	count    atomic.Int64
}

func newEvents(client *kube.Client, options Options) (*Events, error) {
	resource, err := client.Core("events")
	return &Events{
		resource: resource, log: options.Log, queue: make(chan *corev1.Event, eventQueue),
		// The kubelet too gives the name as the UID, and kubectl describe looks for that.
		node: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: options.NodeName, UID: types.UID(options.NodeName)},
	}, err
}

// Run sends Events until the context ends. One outlasts an outage, and is dropped if it is refused.
func (e *Events) Run(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(eventInterval), eventBurst)
	for limiter.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case event := <-e.queue:
			var backoff kube.Backoff
			err := e.send(ctx, event)
			for err != nil && !kube.IsRefusal(err) && !apierrors.IsAlreadyExists(err) && kube.Sleep(ctx, e.resource.RetryAfter()+backoff.After(err)) {
				err = e.send(ctx, event)
			}
			if kube.IsRefusal(err) {
				e.log.Warn("an Event was not recorded", "reason", event.Reason, "error", err)
			}
		}
	}
}

func (e *Events) send(ctx context.Context, event *corev1.Event) error {
	_, err := e.resource.Create(ctx, event.Namespace, kubelet.JSON(event))
	return err
}

func (e *Events) newEvent(about corev1.ObjectReference, eventType, reason, message string) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		// The name makes a retry harmless.
		ObjectMeta: metav1.ObjectMeta{
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.200s", about.Name), ".-"), now.UnixNano()+e.count.Add(1)),
			Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault),
		},
		InvolvedObject: about, Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: kube.FieldManager, Host: e.node.Name}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// record never blocks. With the queue full, the objects and the log still tell the story.
func (e *Events) record(event *corev1.Event) {
	select {
	case e.queue <- event:
	default:
	}
}

// Conditions records each transition. A condition that starts out True is none, but for AgentReady.
func (e *Events) Conditions(before, after []kubelet.Condition) {
	for _, condition := range after {
		old := kubelet.Node{Conditions: before}.Condition(condition.Type)
		unremarkable := old.Reason == "" && condition.Status == kubelet.True && condition.Type != kubelet.AgentReady
		if !unremarkable && (old.Status != condition.Status || old.Reason != condition.Reason && condition.Status != kubelet.True) {
			e.record(e.transition(condition))
		}
	}
}

func (e *Events) transition(condition kubelet.Condition) *corev1.Event {
	eventType, message := corev1.EventTypeWarning, condition.Reason
	if condition.Status == kubelet.True || condition.Type == kubelet.AgentReady {
		eventType = corev1.EventTypeNormal
	}
	if condition.Message != "" {
		message += ": " + condition.Message
	}
	return e.newEvent(e.node, eventType, string(condition.Type)+string(condition.Status), message)
}

// Findings records each warning or error that has begun, on its pod or else on the Node.
func (e *Events) Findings(before, after []kubelet.Finding) {
	for _, finding := range after {
		if finding.Severity == kubelet.SeverityNote || slices.ContainsFunc(before, func(old kubelet.Finding) bool {
			return old.Key() == finding.Key() && old.Severity == finding.Severity
		}) {
			continue
		}
		object, message := e.node, fmt.Sprintf("expected %s, saw %s. %s", finding.Expected, finding.Seen, finding.Remedy)
		if pod := finding.Pod; pod.UID != "" && pod.UID != kubelet.UnknownUID {
			object = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
		}
		if finding.Container != "" {
			message = fmt.Sprintf("container %q: %s", finding.Container, message)
		}
		e.record(e.newEvent(object, corev1.EventTypeWarning, string(finding.Kind), message))
	}
}

// Last records a transition at once, since the process is about to end.
func (e *Events) Last(ctx context.Context, condition kubelet.Condition) error {
	return e.send(ctx, e.transition(condition))
}
