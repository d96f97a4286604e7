package reporter

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/numascout/numascout/kube"
	"github.com/numascout/numascout/topology/model"
)

// Events records Kubernetes Events, in the background and at a bounded rate.
type Events struct {
	resource    *kube.Resource
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	source      corev1.EventSource
	node        *corev1.ObjectReference
}

func newEvents(client *kube.Client, nodeName string) (*Events, error) {
	resource, err := client.Core("events")
	e := &Events{
		resource: resource, broadcaster: record.NewBroadcaster(),
		source: corev1.EventSource{Component: kube.FieldManager, Host: nodeName},
		// The kubelet too gives the name as the UID, and kubectl describe looks for that.
		node: &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: types.UID(nodeName)},
	}
	e.recorder = e.broadcaster.NewRecorder(runtime.NewScheme(), e.source)
	return e, err
}

// Start sends Events until the context ends.
func (e *Events) Start(ctx context.Context) {
	e.broadcaster.StartRecordingToSink(eventSink{ctx, e.resource})
	context.AfterFunc(ctx, e.broadcaster.Shutdown)
}

func (e *Events) onNode(eventType, reason, message string) {
	e.recorder.Event(e.node, eventType, reason, message)
}

// Conditions records each transition. A condition that starts out True is none, but for AgentReady.
func (e *Events) Conditions(before, after []model.Condition) {
	for _, condition := range after {
		old := model.Node{Conditions: before}.Condition(condition.Type)
		unremarkable := old.Reason == "" && condition.Status == model.True && condition.Type != model.AgentReady
		if !unremarkable && (old.Status != condition.Status || old.Reason != condition.Reason && condition.Status != model.True) {
			e.onNode(describe(condition))
		}
	}
}

func describe(condition model.Condition) (eventType, reason, message string) {
	eventType, message = corev1.EventTypeWarning, condition.Reason
	if condition.Status == model.True || condition.Type == model.AgentReady {
		eventType = corev1.EventTypeNormal
	}
	if condition.Message != "" {
		message += ": " + condition.Message
	}
	return eventType, string(condition.Type) + string(condition.Status), message
}

// Findings records each warning or error that has begun, on its pod or else on the Node.
func (e *Events) Findings(before, after []model.Finding) {
	for _, finding := range after {
		if finding.Severity == model.SeverityNote || slices.ContainsFunc(before, func(old model.Finding) bool {
			return old.Key() == finding.Key() && old.Severity == finding.Severity
		}) {
			continue
		}
		object, message := e.node, fmt.Sprintf("expected %s, saw %s. %s", finding.Expected, finding.Seen, finding.Remedy)
		if pod := finding.Pod; pod.UID != "" && pod.UID != model.UnknownUID {
			object = &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
		}
		if finding.Container != "" {
			message = fmt.Sprintf("container %q: %s", finding.Container, message)
		}
		e.recorder.Event(object, corev1.EventTypeWarning, string(finding.Kind), message)
	}
}

// Last records a transition at once, since the process is about to end.
func (e *Events) Last(ctx context.Context, condition model.Condition) error {
	now := metav1.NewTime(time.Now())
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%.200s.%x", e.node.Name, now.UnixNano()), Namespace: metav1.NamespaceDefault},
		InvolvedObject: *e.node, Source: e.source, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	event.Type, event.Reason, event.Message = describe(condition)
	_, err := eventSink{ctx, e.resource}.Create(event)
	return err
}

// eventSink implements record.EventSink, whose methods take no context.
type eventSink struct {
	ctx      context.Context
	resource *kube.Resource
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	created := &corev1.Event{}
	return created, s.resource.Create(s.ctx, event.Namespace, encode(event), created)
}

func (s eventSink) Patch(event *corev1.Event, data []byte) (*corev1.Event, error) {
	patched := &corev1.Event{}
	return patched, s.resource.Patch(s.ctx, kube.Patch{Namespace: event.Namespace, Name: event.Name, Type: types.StrategicMergePatchType, Body: data}, patched)
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.Patch(event, encode(event))
}
