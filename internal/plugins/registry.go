package plugins

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// record is what is known of one plugin.
type record struct {
	// socket is where the plugin registered. It is nil once that is gone, and after a restart.
	socket     *socket
	answer     *answer
	lastAnswer time.Time
	// callFault lasts until a poll succeeds, and answerFault until an answer is good.
	callFault, answerFault fault
	// expires is when the answer is dropped. It is zero while the plugin works.
	expires time.Time
}

func (r *record) fault() fault { return cmp.Or(r.callFault, r.answerFault) }

// registry is where the goroutines that talk to plugins leave what they learn. Its lock is never
// held during I/O or decoding.
type registry struct {
	retention time.Duration
	log       *slog.Logger
	// touched is signalled after every update, whether or not it changed anything.
	touched chan struct{}

	mutex sync.Mutex
	// scanned is set once the directory has been read. awaited has the sockets found then, until
	// something is heard from each.
	scanned bool
	awaited sets.Set[*socket]
	records map[string]*record
	// refused has the sockets that did not get as far as a record.
	refused          map[*socket]fault
	directoryProblem string
}

func newRegistry(retention time.Duration, log *slog.Logger) *registry {
	return &registry{
		retention: retention, log: log, touched: make(chan struct{}, 1),
		records: map[string]*record{}, refused: map[*socket]fault{},
	}
}

func (g *registry) update(change func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	change()
	select {
	case g.touched <- struct{}{}:
	default:
	}
}

// noteScan records a reading of the directory, before the sessions of its new sockets start.
func (g *registry) noteScan(fresh []*socket, problem string) {
	g.update(func() {
		if g.directoryProblem = problem; !g.scanned {
			g.scanned, g.awaited = true, sets.New(fresh...)
		}
	})
}

func (g *registry) stopWaiting() { g.update(func() { g.awaited = nil }) }

// claim makes the socket the plugin's endpoint, unless a newer one serves that name. The
// plugin's last answer stays.
func (g *registry) claim(name string, s *socket) (claimed bool, err error) {
	g.update(func() {
		r := g.records[name]
		if r == nil && len(g.records) >= maxPlugins {
			err = fmt.Errorf("there are %d plugins already", maxPlugins)
			return
		} else if r == nil {
			r = &record{}
			g.records[name] = r
		}
		delete(g.refused, s)
		if claimed = r.socket == nil || r.socket == s || r.callFault.Kind == gone || s.newerThan(r.socket); claimed {
			r.socket = s
		}
	})
	return claimed, err
}

// note changes the plugin's record, and reports false if the socket no longer serves it.
func (g *registry) note(name string, s *socket, now time.Time, change func(*record)) (serves bool) {
	var before, after fault
	g.update(func() {
		g.awaited.Delete(s)
		r := g.records[name]
		if serves = r != nil && r.socket == s; serves {
			before = r.fault()
			change(r)
			after = r.fault()
			g.setExpiry(r, now)
		}
	})
	if after.Kind != before.Kind && after.Kind != "" {
		g.log.Warn("plugin set aside", "plugin", name, "problem", after.String())
	} else if after.Kind != before.Kind {
		g.log.Info("plugin works again", "plugin", name)
	}
	return serves
}

func (g *registry) setExpiry(r *record, now time.Time) {
	if r.fault() == (fault{}) {
		r.expires = time.Time{}
	} else if r.expires.IsZero() {
		r.expires = now.Add(g.retention)
	}
}

// refuse sets, or with the zero fault clears, why a socket is not registered.
func (g *registry) refuse(s *socket, why fault) {
	var before fault
	g.update(func() {
		g.awaited.Delete(s)
		before = g.refused[s]
		if g.refused[s] = why; why == (fault{}) {
			delete(g.refused, s)
		}
	})
	if why.Kind != "" && why.Kind != before.Kind {
		g.log.Warn("plugin set aside", "socket", s.path, "problem", why.String())
	}
}

// release is called when a socket's file has gone.
func (g *registry) release(s *socket, now time.Time) {
	g.log.Info("plugin socket removed", "socket", s.path)
	g.update(func() {
		delete(g.refused, s)
		for name, r := range g.records {
			if r.socket == s && r.answer == nil {
				delete(g.records, name)
			} else if r.socket == s {
				r.socket, r.callFault = nil, goneFault()
				g.setExpiry(r, now)
			}
		}
	})
}

// sweep drops the answers that have been kept long enough, and forgets plugins that are gone.
func (g *registry) sweep(now time.Time) {
	g.update(func() {
		for name, r := range g.records {
			if r.socket == nil {
				r.callFault = goneFault()
			}
			if !r.expires.IsZero() && !now.Before(r.expires) {
				if r.answer = nil; r.callFault.Kind == gone {
					delete(g.records, name)
				}
			}
		}
	})
}
