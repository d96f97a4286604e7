package plugins

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Snapshot is what the plugins have said so far.
type Snapshot struct {
	// Contributions are valid and in merge order. They are shared, and must not be changed.
	Contributions []codec.Contribution
	// Statuses is ordered by name.
	Statuses  []Status
	Condition kubelet.Condition
	// Loaded is set once the saved answers have been read, and the plugins that were already there
	// have answered or had a second to. What is published earlier would lack their entries.
	Loaded bool

	// digests stand for every answer, since the priorities decide which of them fit.
	digests [][sha256.Size]byte
}

// Status says how one plugin is doing.
type Status struct {
	Name    string
	Working bool
	// Problem has the cause and the remedy.
	Problem string
	// LastAnswer is when the last good answer came, or zero.
	LastAnswer time.Time
}

func (s Snapshot) publishesAs(other Snapshot) bool {
	return s.Condition == other.Condition && slices.Equal(s.digests, other.digests)
}

func (g *registry) snapshot(priorities map[string]int) Snapshot {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	s := Snapshot{Loaded: g.scanned && len(g.awaited) == 0}
	faults := map[string]fault{}
	for socket, why := range g.refused {
		faults[socket.label()] = why
	}
	total, shared := 0, 0
	for _, name := range slices.SortedFunc(maps.Keys(g.records), func(a, b string) int {
		return cmp.Or(cmp.Compare(priorities[b], priorities[a]), cmp.Compare(a, b))
	}) {
		r := g.records[name]
		faults[name] = cmp.Or(faults[name], r.fault())
		a := r.answer
		if a == nil {
			continue
		}
		s.digests = append(s.digests, a.digest)
		if total+a.totalBytes > maxTotalBytes || shared+a.sharedBytes > maxSharedBytes {
			faults[name] = cmp.Or(faults[name], doesNotFitFault())
			continue
		}
		total, shared = total+a.totalBytes, shared+a.sharedBytes
		s.Contributions = append(s.Contributions, a.contribution)
	}
	var setAside []string
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		status := Status{Name: name, Working: faults[name] == fault{}, Problem: faults[name].String()}
		if r := g.records[name]; r != nil {
			status.LastAnswer = r.lastAnswer
		}
		if s.Statuses = append(s.Statuses, status); !status.Working {
			setAside = append(setAside, name+" "+string(faults[name].Kind))
		}
	}
	s.Condition = condition(g.directoryProblem, setAside)
	return s
}

func condition(directoryProblem string, setAside []string) kubelet.Condition {
	c := kubelet.Condition{Type: kubelet.PluginsHealthy, Status: kubelet.False}
	var parts []string
	if len(setAside) > 0 {
		c.Reason, parts = "PluginSetAside", append(parts, strings.Join(setAside, ", ")+": `numascout status` says why")
	}
	if directoryProblem != "" {
		c.Reason, parts = "DirectoryUnusable", append(parts, directoryProblem)
	}
	if c.Message = strings.Join(parts, "; "); c.Message == "" {
		c.Status, c.Reason = kubelet.True, "AllWorking"
	}
	return c
}
