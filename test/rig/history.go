package rig

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/test/fixture"
)

// CNRResource is an administrator's client for CustomNodeResources.
func (c *Cluster) CNRResource() dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural})
}

// NRTResource is like CNRResource.
func (c *Cluster) NRTResource() dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: nrt.Group, Version: nrt.Version, Resource: nrt.Plural})
}

// Version is one watch event. It is decoded only when asked for, so that a benchmark's clock stops
// when it arrives.
type Version[T any] struct {
	Seen time.Time
	// Event is the event's JSON.
	Event []byte
	// Object returns nil for a deletion.
	Object func() *T
}

// History is every version of one object, as a scheduler's watch would see them.
type History[T any] struct {
	tb       testing.TB
	mu       sync.Mutex
	versions []Version[T]
}

// Watch starts to record both objects. It outlasts their CRDs.
func (n *Node) Watch() {
	n.CNRs = record[cnr.CustomNodeResource](n, cnr.APIVersion+"/"+cnr.Plural)
	n.NRTs = record[nrtapi.NodeResourceTopology](n, nrt.Group+"/"+nrt.Version+"/"+nrt.Plural)
}

func record[T any](n *Node, path string) *History[T] {
	h := &History[T]{tb: n.tb}
	ctx := n.tb.Context()
	follow := func() {
		stream, err := n.Core.CoreV1().RESTClient().Get().AbsPath("apis", path).SetHeader("Accept", "application/json").
			Param("watch", "true").
			Param("resourceVersion", "0").Param("fieldSelector", "metadata.name="+n.Name).Stream(ctx)
		if err != nil {
			return
		}
		defer stream.Close()
		for lines := bufio.NewReaderSize(stream, 1<<20); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			h.add(line)
		}
	}
	go wait.UntilWithContext(ctx, func(context.Context) { follow() }, 50*time.Millisecond)
	return h
}

func (h *History[T]) add(line []byte) {
	version := Version[T]{Seen: time.Now(), Event: line, Object: sync.OnceValue(func() *T {
		var event struct {
			Type   string
			Object *T
		}
		// Another writer can store what does not decode. That is then as good as absent.
		if json.Unmarshal(line, &event) != nil || event.Type == "DELETED" || event.Type == "ERROR" {
			return nil
		}
		return event.Object
	})}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.versions = append(h.versions, version)
}

// Versions returns all so far.
func (h *History[T]) Versions() []Version[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.versions)
}

// Latest returns the object as it is now, or nil.
func (h *History[T]) Latest() *T {
	if versions := h.Versions(); len(versions) > 0 {
		return versions[len(versions)-1].Object()
	}
	return nil
}

// Await waits until the object exists and passes the check, and returns it.
func (h *History[T]) Await(what string, check func(*T) error) (object *T) {
	h.tb.Helper()
	fixture.Eventually(h.tb, what, func() error {
		object = h.Latest()
		if object == nil {
			return errors.New("the object does not exist")
		}
		return check(object)
	})
	return object
}

// AwaitGone waits until the object is deleted.
func (h *History[T]) AwaitGone() {
	h.tb.Helper()
	fixture.Eventually(h.tb, "the object's deletion", func() error {
		if h.Latest() != nil {
			return errors.New("it exists")
		}
		return nil
	})
}
