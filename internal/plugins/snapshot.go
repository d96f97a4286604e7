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
	// Loaded is set once the saved answers have been read, and the plugins that were already running
	// have answered or had a second to do so. An object published earlier would lack their entries.
	Loaded bool

	// digests cover every answer, even one that does not fit, because other priorities may make it fit.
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
	for socket, why := range g.rejected {
		faults[socket.label()] = why
	}
	byPriority := slices.SortedFunc(maps.Keys(g.records), func(a, b string) int {
		return cmp.Or(cmp.Compare(priorities[b], priorities[a]), cmp.Compare(a, b))
	})
	var totalBytes, sharedBytes int
	for _, name := range byPriority {
		r := g.records[name]
		faults[name] = cmp.Or(faults[name], r.fault())
		if r.answer == nil {
			continue
		}
		s.digests = append(s.digests, r.answer.digest)
		if totalBytes+r.answer.totalBytes > maxTotalBytes || sharedBytes+r.answer.sharedBytes > maxSharedBytes {
			faults[name] = cmp.Or(faults[name], doesNotFitFault())
			continue
		}
		totalBytes += r.answer.totalBytes
		sharedBytes += r.answer.sharedBytes
		s.Contributions = append(s.Contributions, r.answer.contribution)
	}

	var setAside []string
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		why := faults[name]
		status := Status{Name: name, Working: why.Kind == noFault, Problem: why.Error()}
		if r := g.records[name]; r != nil {
			status.LastAnswer = r.lastAnswer
		}
		s.Statuses = append(s.Statuses, status)
		if !status.Working {
			setAside = append(setAside, name+" "+string(why.Kind))
		}
	}
	s.Condition = condition(g.directoryProblem, setAside)
	return s
}

func condition(directoryProblem string, setAside []string) kubelet.Condition {
	c := kubelet.Condition{Type: kubelet.PluginsHealthy, Status: kubelet.True, Reason: "AllWorking"}
	var problems []string
	if len(setAside) > 0 {
		c.Reason = "PluginSetAside"
		problems = append(problems, strings.Join(setAside, ", ")+": `numascout status` in the agent's pod says why")
	}
	if directoryProblem != "" {
		c.Reason = "DirectoryUnusable"
		problems = append(problems, directoryProblem)
	}
	if len(problems) > 0 {
		c.Status = kubelet.False
		c.Message = strings.Join(problems, "; ")
	}
	return c
}
