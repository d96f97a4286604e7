package plugins

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/notify"
)

// record is what is known of one plugin.
type record struct {
	// socket is where the plugin registered. It is nil once that file is gone, and after a restart.
	socket     *socket
	answer     *answer
	lastAnswer time.Time
	// callFault lasts until a poll succeeds.
	callFault fault
	// answerFault lasts until the plugin sends a good answer.
	answerFault fault
	// expires is when the answer is dropped. It is zero while the plugin works.
	expires time.Time
}

func (r *record) fault() fault { return cmp.Or(r.callFault, r.answerFault) }

// registry is where the sessions leave what they learn. Its lock is never held while calling a
// plugin or decoding a plugin's response.
type registry struct {
	retention time.Duration
	log       *slog.Logger
	// updated is sent after every update, whether or not the update changed anything.
	updated notify.Signal

	mutex   sync.Mutex
	records map[string]*record
	// rejected has the sockets whose plugins could not be registered, and so have no record.
	rejected         map[*socket]fault
	directoryProblem string
	// scanned is set once the directory has been read.
	scanned bool
	// awaited has the sockets of that first reading from which nothing has been heard yet.
	awaited sets.Set[*socket]
}

func newRegistry(retention time.Duration, log *slog.Logger) *registry {
	return &registry{
		retention: retention,
		log:       log,
		updated:   notify.NewSignal(),
		records:   map[string]*record{},
		rejected:  map[*socket]fault{},
	}
}

// endUpdate releases the lock and wakes the host.
func (g *registry) endUpdate() {
	g.mutex.Unlock()
	g.updated.Send()
}

// noteScan records a reading of the directory. It is called before the added sockets are served.
func (g *registry) noteScan(added []*socket, problem string) {
	g.mutex.Lock()
	defer g.endUpdate()
	g.directoryProblem = problem
	if !g.scanned {
		g.scanned = true
		g.awaited = sets.New(added...)
	}
}

func (g *registry) stopWaiting() {
	g.mutex.Lock()
	defer g.endUpdate()
	g.awaited = nil
}

// claim makes the socket the plugin's endpoint, unless a newer socket that still answers has that
// name. The plugin's last answer stays.
func (g *registry) claim(name string, s *socket) (claimed bool, err error) {
	g.mutex.Lock()
	defer g.endUpdate()
	r := g.records[name]
	if r == nil {
		if len(g.records) >= maxPlugins {
			return false, fmt.Errorf("there are %d plugins already", maxPlugins)
		}
		r = &record{}
		g.records[name] = r
	}
	delete(g.rejected, s)
	if r.socket == nil || r.callFault.Kind == gone || s.newerThan(r.socket) {
		r.socket = s
	}
	return r.socket == s, nil
}

// note changes the plugin's record. It reports false if the socket no longer serves that plugin.
func (g *registry) note(name string, s *socket, now time.Time, change func(*record)) (serves bool) {
	g.mutex.Lock()
	defer g.endUpdate()
	g.awaited.Delete(s)
	r := g.records[name]
	if r == nil || r.socket != s {
		return false
	}
	before := r.fault()
	change(r)
	g.setExpiry(r, now)
	switch r.fault().Kind {
	case before.Kind:
	case noFault:
		g.log.Info("plugin works again", "plugin", name)
	default:
		g.log.Warn("plugin set aside", "plugin", name, "problem", r.fault().Error())
	}
	return true
}

func (g *registry) setExpiry(r *record, now time.Time) {
	if r.fault().Kind == noFault {
		r.expires = time.Time{}
	} else if r.expires.IsZero() {
		r.expires = now.Add(g.retention)
	}
}

// setRejection records why a socket's plugin is not registered. The zero fault clears that.
func (g *registry) setRejection(s *socket, why fault) {
	g.mutex.Lock()
	defer g.endUpdate()
	g.awaited.Delete(s)
	if why.Kind == noFault {
		delete(g.rejected, s)
		return
	}
	if why.Kind != g.rejected[s].Kind {
		g.log.Warn("plugin set aside", "socket", s.path, "problem", why.Error())
	}
	g.rejected[s] = why
}

// release is called when a socket's file has gone.
func (g *registry) release(s *socket, now time.Time) {
	g.log.Info("plugin socket removed", "socket", s.path)
	g.mutex.Lock()
	defer g.endUpdate()
	delete(g.rejected, s)
	for name, r := range g.records {
		if r.socket != s {
			continue
		}
		r.socket = nil
		r.callFault = goneFault()
		g.setExpiry(r, now)
		if r.answer == nil {
			delete(g.records, name)
		}
	}
}

// sweep drops the answers that have expired, and forgets those of their plugins that are gone.
func (g *registry) sweep(now time.Time) {
	g.mutex.Lock()
	defer g.endUpdate()
	for name, r := range g.records {
		if r.socket == nil { // restored after a restart, and not registered since
			r.callFault = goneFault()
		}
		if r.expires.IsZero() || now.Before(r.expires) {
			continue
		}
		r.answer = nil
		if r.callFault.Kind == gone {
			delete(g.records, name)
		}
	}
}
