package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/numascout/numascout/kubelet/codec"
)

const storeName = "plugins.json"

// savedAnswer is the part of a record that survives a restart of the agent.
type savedAnswer struct {
	// Wire is the encoded response. It is validated again when it is loaded, as the rules may have changed.
	Wire       []byte    `json:"wire"`
	LastAnswer time.Time `json:"lastAnswer"`
	Expires    time.Time `json:"expires,omitzero"`
	Fault      fault     `json:"fault,omitzero"`
}

type savedAnswers map[string]savedAnswer

func (g *registry) export() savedAnswers {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	saved := savedAnswers{}
	for name, r := range g.records {
		if r.answer != nil {
			saved[name] = savedAnswer{r.answer.wire, r.lastAnswer, r.expires, r.fault()}
		}
	}
	return saved
}

// restore gives a plugin that was working the full retention period to register again. A plugin
// that was at fault keeps its deadline, so that restarts cannot keep its answer forever.
// A saved answer never replaces a later one.
func (g *registry) restore(saved savedAnswers, now time.Time) {
	latest := now.Add(g.retention)
	for name, s := range saved {
		expires := cmp.Or(s.Expires, latest)
		if expires.After(latest) { // the clock was set back
			expires = latest
		}
		a, err := decode(name, s.Wire)
		if err == nil && codec.IsPluginName(name) && now.Before(expires) {
			g.restoreOne(name, record{answer: a, lastAnswer: s.LastAnswer, expires: expires, callFault: s.Fault})
		}
	}
}

func (g *registry) restoreOne(name string, saved record) {
	g.mutex.Lock()
	defer g.endUpdate()
	switch r := g.records[name]; {
	case r == nil && len(g.records) >= maxPlugins:
	case r == nil, r.socket == nil && r.lastAnswer.Before(saved.lastAnswer):
		g.records[name] = &saved
	case r.lastAnswer.IsZero():
		// The plugin has registered already, and has yet to give a good answer.
		r.answer = saved.answer
		r.lastAnswer = saved.lastAnswer
		r.expires = saved.expires
	}
}

// store keeps the answers in a file. With an empty dir it keeps nothing.
type store struct {
	dir string
	log *slog.Logger
	// last is what was loaded, or what update last tried to save.
	last    savedAnswers
	failing bool
}

func (s *store) open() savedAnswers {
	if s.dir == "" {
		return nil
	}
	var err error
	s.last, err = load(s.dir)
	if err != nil {
		s.log.Warn("the plugins' saved answers are lost; they return as the plugins answer", "error", err)
	}
	return s.last
}

// update does not write while the plugins only repeat their answers.
func (s *store) update(current savedAnswers) {
	unchanged := maps.EqualFunc(s.last, current, func(a, b savedAnswer) bool {
		return bytes.Equal(a.Wire, b.Wire) && a.Expires.Equal(b.Expires) && a.Fault.Kind == b.Fault.Kind
	})
	if s.dir == "" || unchanged {
		return
	}
	s.last = current
	err := save(s.dir, current)
	if err != nil && !s.failing {
		s.log.Warn("the plugins' answers will not survive a restart: make the state directory writable", "error", err)
	}
	s.failing = err != nil
}

func load(dir string) (savedAnswers, error) {
	path := filepath.Join(dir, storeName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var saved savedAnswers
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

// save replaces the file by rename. It does not sync, because a file torn by a power cut only costs
// the wait for the plugins' next answers.
func save(dir string, saved savedAnswers) error {
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, storeName)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
