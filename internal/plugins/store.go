package plugins

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/numascout/numascout/kubelet/codec"
)

const (
	storeName     = "plugins.json"
	maxStoreBytes = 2 * maxPlugins * maxAnswerBytes
)

// savedAnswer is a record as it outlives the agent.
type savedAnswer struct {
	// Wire is decoded again when it is loaded, so the file need not be trusted.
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

// restore gives a plugin that worked the whole retention to register again. One that was at fault
// keeps what it had left, so that restarts cannot keep its answer forever.
func (g *registry) restore(saved savedAnswers, now time.Time) {
	records, latest := map[string]*record{}, now.Add(g.retention)
	for name, s := range saved {
		expires := cmp.Or(s.Expires, latest)
		if expires.After(latest) { // the clock was set back
			expires = latest
		}
		if !codec.IsPluginName(name) || !now.Before(expires) || len(records) == maxPlugins {
			continue
		}
		if a, err := decode(name, s.Wire); err == nil {
			records[name] = &record{answer: a, lastAnswer: s.LastAnswer, expires: expires, callFault: s.Fault}
		}
	}
	g.update(func() { g.records = records })
}

func load(dir string) (saved savedAnswers, err error) {
	file, err := os.Open(filepath.Join(dir, storeName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxStoreBytes)).Decode(&saved); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return saved, nil
}

// save replaces the file by rename. It does not sync: a file torn by a power cut only costs the
// wait for the plugins' next answers.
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
