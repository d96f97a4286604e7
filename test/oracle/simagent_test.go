//go:build linux && bench

package oracle

import (
	"bytes"
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// roundLength is how far the agent's clock goes in a round.
const roundLength = 5 * time.Second

// lateAgent is the state of a node's agent, which reads the node late and then writes the object late.
type lateAgent struct {
	started time.Time
	// changed is set if the node has changed since unwritten or written was read.
	changed bool
	// due is the round of the next read or write.
	due int
	// unwritten is an object that was read in the round readIn, or nil.
	unwritten []byte
	readIn    int
	written   []byte
	stored    *unstructured.Unstructured
}

func (a *lateAgent) isCurrent() bool { return !a.changed && a.unwritten == nil }

func (n *simNode) drawDelay() int {
	return weighted(n.dice, map[int]int{0: 45, 1: 30, 2: 15, 4: 7, 8: 3})
}

func (n *simNode) readNode() (hostReply, error) {
	return n.host.call(hostRequest{Action: read, Now: n.agent.started.Add(time.Duration(n.round) * roundLength)})
}

// noteChange lets the agent see half of the node's passing states, as the oracle's scenarios do.
func (n *simNode) noteChange() error {
	if n.agent.isCurrent() {
		n.agent.due = n.round + n.drawDelay()
	}
	n.agent.changed = true
	if n.dice.percent(50) {
		return nil
	}
	_, err := n.readNode()
	return err
}

// runAgent does the read and the write that are due.
func (n *simNode) runAgent(ctx context.Context) error {
	a := &n.agent
	if a.changed && a.unwritten == nil && n.round >= a.due {
		reply, err := n.readNode()
		if err != nil {
			return err
		}
		n.note("the agent reads the node")
		a.unwritten, a.readIn, a.changed = reply.Object, n.round, reply.ReadAgain
		a.due = n.round + n.drawDelay()
	}
	if a.unwritten == nil || n.round < a.due {
		return nil
	}
	text := a.unwritten
	a.unwritten = nil
	if bytes.Equal(text, a.written) {
		return nil
	}
	n.note("the agent writes what it read in round %d", a.readIn)
	return n.writeObject(ctx, text)
}

func (n *simNode) writeObject(ctx context.Context, text []byte) error {
	a, objects := &n.agent, n.cluster.objects
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON(text)
	if err != nil {
		return err
	}
	object.SetName(n.name)
	isNew := a.stored == nil
	if isNew {
		a.stored, err = objects.Create(ctx, object, metav1.CreateOptions{})
		if err != nil {
			return err
		}
	}
	if isNew || !reflect.DeepEqual(object.Object["spec"], a.stored.Object["spec"]) {
		object.SetResourceVersion(a.stored.GetResourceVersion())
		// This stops the API server from tracking the fields' owners, which is most of the cost of a write.
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
		a.stored, err = objects.Update(ctx, object, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
	}
	object.SetResourceVersion(a.stored.GetResourceVersion())
	a.stored, err = objects.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	a.written = text
	return err
}
