package reporter

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/numascout/numascout/internal/kube"
)

const echoTimeout = 5 * time.Second

// Keeper keeps one object as it is wanted, and repairs what others do to it.
type Keeper[T any] struct {
	kind     string
	options  Options
	resource *kube.Resource
	watch    *kube.Watch[*kube.Object]
	planner  planner[T]
	events   *Events
	wake     chan struct{}

	mu     sync.Mutex
	want   *Want[T]
	wants  int // since the last write
	status Status

	// The rest belongs to Run's goroutine.

	// written is the version that our last write made, at writtenAt.
	written   string
	writtenAt time.Time
	// ineffective has the requests that led to written. The server may prune or change what it
	// is sent, and sending the same again would never end.
	ineffective map[requestKey]bool
	// unfinished is the want for which some writes have been made.
	unfinished *Want[T]
	ownUID     types.UID
	achieved   *Want[T]
	pace       pacer
	repairs    *rate.Limiter
	backoff    kube.Backoff
	holdUntil  time.Time
}

func newKeeper[T any](client *kube.Client, kind schema.GroupVersionKind, plural string, planner planner[T], events *Events, options Options) (*Keeper[T], error) {
	resource, err := client.Raw(kind, plural)
	k := &Keeper[T]{
		kind: kind.Kind, options: options, resource: resource, planner: planner, events: events,
		wake: make(chan struct{}, 1), status: Status{Kind: kind.Kind, State: Waiting, Problem: "waiting for the API server's first answer"},
		repairs: rate.NewLimiter(rate.Every(repairInterval), freeRepairs),
	}
	k.watch = kube.NewWatch(resource, fields.OneTermEqualSelector("metadata.name", options.NodeName).String(),
		func(object *kube.Object) *kube.Object { return object }, k.signal)
	return k, err
}

func (k *Keeper[T]) signal() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// Want replaces what is wanted. It never blocks.
func (k *Keeper[T]) Want(want Want[T]) {
	want.Object = sync.OnceValue(want.Object)
	k.mu.Lock()
	k.want = &want
	k.wants++
	k.mu.Unlock()
	k.signal()
}

// Status returns how the object stands.
func (k *Keeper[T]) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.status
}

// Stored returns what the watch has seen of the object.
func (k *Keeper[T]) Stored() kube.Snapshot[*kube.Object] { return k.watch.Snapshot() }

// Run keeps the object until the context ends, or a Final want has been tried.
func (k *Keeper[T]) Run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { k.watch.Run(ctx) })

	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.wake:
		case <-retry:
		}
		k.mu.Lock()
		want := k.want
		k.mu.Unlock()
		retry = nil
		if delay := k.reconcile(ctx, want); delay > 0 {
			retry = time.After(delay)
		} else if want != nil && want.Final {
			return
		}
	}
}

// reconcile makes the next write if it is due, and returns when to look again, or zero.
func (k *Keeper[T]) reconcile(ctx context.Context, want *Want[T]) time.Duration {
	snapshot := k.watch.Snapshot()
	if !snapshot.Synced {
		k.written = ""
		k.planner.Forget()
		k.reportOutage(snapshot.Err, want != nil && want.Off)
		return 0
	}
	// Each write is planned from what the watch has brought, so it first has to bring the last one.
	if order, err := resourceversion.CompareResourceVersion(k.written, snapshot.Version); err == nil && order > 0 && time.Since(k.writtenAt) < echoTimeout {
		return echoTimeout
	}
	var stored *kube.Object
	if len(snapshot.Items) > 0 {
		stored = snapshot.Items[0]
	}
	request, state, problem := k.plan(stored, want)
	if request == nil {
		k.achieved, k.unfinished = want, nil
		k.backoff.Reset()
		// A fight is not over just because the last repair has held for a moment.
		if state == Published && !want.Final && k.Status().State == Contested && k.repairs.Tokens() < 1 {
			return repairInterval
		}
		k.setStatus(state, problem)
		return 0
	}
	if delay := k.delay(stored, want); delay > 0 {
		return delay
	}
	err := k.send(ctx, request, stored, want)
	if err != nil && !k.planner.Adapt(err) {
		return k.fail(err)
	}
	// A write that changed nothing has no echo.
	if err != nil || stored != nil && k.written == stored.ResourceVersion {
		k.signal()
	}
	return echoTimeout
}

// isRepair reports whether the next write would only restore what was written before.
func (k *Keeper[T]) isRepair(stored *kube.Object, want *Want[T]) bool {
	return want == k.achieved || stored == nil && want == k.unfinished
}

// delay returns how long the next write must wait.
func (k *Keeper[T]) delay(stored *kube.Object, want *Want[T]) time.Duration {
	now := time.Now()
	if delay := k.resource.RetryAfter(); delay > 0 || want.Final {
		return delay
	}
	repair := k.isRepair(stored, want)
	if want == k.unfinished && !repair {
		return k.holdUntil.Sub(now) // the second write for one change
	}
	if delay := max(k.holdUntil.Sub(now), k.pace.next.Sub(now)); delay > 0 {
		return delay
	}
	if repair && !k.repairs.AllowN(now, 1) {
		k.setStatus(Contested, rivalOf(stored)+" keeps changing it, so numascout now repairs it only every "+repairInterval.String()+
			": stop that writer, or turn this object off")
		return time.Duration((1 - k.repairs.TokensAt(now)) * float64(repairInterval))
	}
	return 0
}

func (k *Keeper[T]) fail(err error) time.Duration {
	delay := k.backoff.After(err)
	// The watch is about to bring the news: that the object or its CRD has gone, or a newer copy.
	if apierrors.IsNotFound(err) {
		return min(delay, time.Second)
	}
	if (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && delay < time.Second { // if it goes on, it is a fault
		return delay
	}
	k.setStatus(Failing, k.resource.Explain(err))
	k.holdUntil = time.Now().Add(delay)
	return delay
}
