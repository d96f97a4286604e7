package plugins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	api "github.com/numascout/numascout/api/reporterplugin"
	"github.com/numascout/numascout/internal/kube"
)

// restFactor keeps a plugin whose answers are slow to decode to a twentieth of a CPU.
const restFactor = 20

var errFlood = errors.New("the stream floods")

// session follows one registered plugin, by poll and by stream.
type session struct {
	*Host
	name   string
	socket *socket
	conn   *grpc.ClientConn
	client api.ReporterPluginClient

	// pushed holds the stream's latest response, and ended why the stream ended.
	pushed chan *api.GetReportContentResponse
	ended  chan error
	pace   *rate.Limiter

	streaming bool
	// streamServes is false from the end of a stream until another brings an answer.
	streamServes bool
	ignoredUntil time.Time
	latest       *answer
	rest         time.Duration
}

func (h *Host) newSession(name string, s *socket, conn *grpc.ClientConn) *session {
	return &session{
		Host: h, name: name, socket: s, conn: conn, client: api.NewReporterPluginClient(conn),
		pushed: make(chan *api.GetReportContentResponse, 1), ended: make(chan error, 1),
		pace: rate.NewLimiter(pushesPerSecond, pushBurst), streamServes: true,
	}
}

// run returns when the context ends, the plugin is gone, or another socket has taken its name.
func (s *session) run(ctx context.Context) {
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticker := time.NewTicker(s.periods.poll)
	defer ticker.Stop()

	tick := func() bool {
		if !s.streaming {
			s.streaming = true
			streams.Go(func() { s.ended <- s.readStream(ctx) })
		}
		return s.poll(ctx)
	}
	for goOn := tick(); goOn && kube.Sleep(ctx, max(s.periods.settle, s.rest)); {
		s.rest = 0
		select {
		case <-ctx.Done():
		case <-ticker.C:
			goOn = tick()
		case response := <-s.pushed:
			s.streamServes = true
			goOn = s.accept(response, false)
		case err := <-s.ended:
			goOn = s.streamEnded(ctx, err)
		}
	}
}

func (s *session) readStream(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.ListAndWatchReportContent(ctx, &api.Empty{})
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case <-s.pushed:
		default:
		}
		if !s.pace.Allow() {
			return errFlood
		}
		s.pushed <- response
	}
}

// streamEnded leaves it to the next tick to open another. That one shows whether a flood goes on.
func (s *session) streamEnded(ctx context.Context, err error) bool {
	s.streaming, s.streamServes = false, false
	switch why := callFault("ListAndWatchReportContent", err); {
	case errors.Is(err, errFlood):
		s.ignoredUntil = time.Now().Add(s.periods.probation)
		why = newFault(floods, fmt.Sprintf("it streams more than %d answers a second", pushesPerSecond), "have it send only changes")
		fallthrough
	case why.Kind == invalid:
		return s.note(func(r *record) { r.answerFault = why })
	case status.Code(err) == codes.Unavailable:
		return s.poll(ctx) // this notices a crash at once
	default:
		return true
	}
}

func (s *session) poll(ctx context.Context) bool {
	call, cancel := context.WithTimeout(ctx, s.periods.timeout)
	defer cancel()
	response, err := s.client.GetReportContent(call, &api.Empty{})
	switch {
	case ctx.Err() != nil:
		return false
	case err == nil:
		return s.accept(response, true)
	case status.Code(err) == codes.Unimplemented && s.streamServes:
		return s.note(func(r *record) { r.callFault = fault{} })
	case status.Code(err) == codes.Unavailable && s.conn.GetState() != connectivity.Ready:
		s.note(func(r *record) { r.callFault = goneFault() })
		return false
	default:
		return s.note(func(r *record) { r.callFault = callFault("GetReportContent", err) })
	}
}

func (s *session) accept(response *api.GetReportContentResponse, polled bool) bool {
	start := time.Now()
	if start.Before(s.ignoredUntil) {
		return s.note(func(r *record) { r.callFault = fault{} })
	}
	fresh := s.latest
	wire, err := proto.Marshal(response)
	if err == nil && (fresh == nil || !bytes.Equal(wire, fresh.wire)) {
		fresh, err = decode(s.name, wire)
		s.rest = min(restFactor*time.Since(start), s.periods.poll)
	}
	if err == nil {
		s.latest = fresh
	}
	return s.note(func(r *record) {
		if polled {
			r.callFault = fault{}
		}
		if err != nil {
			r.answerFault = invalidFault(err.Error())
		} else if r.callFault == (fault{}) {
			r.answer, r.lastAnswer, r.answerFault = fresh, start, fault{}
		}
	})
}

func (s *session) note(change func(*record)) bool {
	return s.registry.note(s.name, s.socket, time.Now(), change)
}
