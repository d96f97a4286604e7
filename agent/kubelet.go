package agent

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/statecopy"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const (
	// pollInterval catches the changes that have no file event. Polling is most of an idle agent's
	// work. This interval leaves 0.3 s of the 1.5 s within which such a change is published.
	pollInterval = 1200 * time.Millisecond
	// retryInterval follows a failed call.
	retryInterval = 300 * time.Millisecond
	// followUpDelay follows a change to the pods in the API server.
	followUpDelay = 100 * time.Millisecond
)

// kubeletCalls is what the other sources and the status know of the kubelet source's work.
type kubeletCalls struct {
	// read is set in a pass that called the kubelet, and restarted if the kubelet may have restarted.
	read, restarted bool
	// followUp is when another source wants the kubelet's pods to be listed again, or zero.
	followUp time.Time
	// answered and checkpointed are the times of the last successes.
	answered, checkpointed time.Time
	// watchProblem says why file events are not being received.
	watchProblem string
}

// kubeletClient is a *podresources.Client, or a test's kubelet.
type kubeletClient interface {
	Read(context.Context) (*kubelet.PodResources, error)
	ReadPods(context.Context) (*kubelet.PodResources, error)
	Replies() (*api.ListPodResourcesResponse, *api.AllocatableResourcesResponse)
	Connections() int64
	Close()
}

// fileWatcher is a *notify.Watcher, or a test's files.
type fileWatcher interface {
	Watch(dirs ...string) error
	Close()
}

// kubeletSource reads PodResources and the checkpoints, which an admission changes together. It
// reads on the loop's own goroutine, so that a grace period never ends on an old reading.
type kubeletSource struct {
	env         environment
	client      kubeletClient
	checkpoints *podresources.CheckpointReader
	// mirrorStamp is statecopy.Stamp of the directory that has the checkpoints.
	mirrorStamp func() time.Time
	// socketTime is when the PodResources socket was made, or zero if that is not known.
	socketTime func() time.Time
	files      fileWatcher
	fileEvents notify.Signal
	fileEvent  changeFlag

	nextPoll    time.Time
	connections int64
	// awaitsMirror is set while the mirror's copies are older than the connection to the kubelet.
	awaitsMirror bool
	// watchedCgroups is how many cgroup directories the last call of Watch included.
	watchedCgroups int
}

func newKubeletSource(env environment) (source, error) {
	files := notify.New(env.signalsChange)
	return &kubeletSource{
		env:         env,
		client:      podresources.NewClient(env.Socket),
		checkpoints: podresources.NewCheckpointReader(env.Kubelet, podresources.OpenOnHost),
		mirrorStamp: func() time.Time { return statecopy.Stamp(env.Kubelet.Root) },
		socketTime:  func() time.Time { return modificationTime(env.Socket) },
		files:       files,
		fileEvents:  files.Events,
		fileEvent:   changeFlag{wake: env.wake},
	}, nil
}

func (s *kubeletSource) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.fileEvents:
			s.fileEvent.raise()
		}
	}
}

func (s *kubeletSource) close() {
	s.files.Close()
	s.client.Close()
}

func (s *kubeletSource) tried() bool { return !s.nextPoll.IsZero() && !s.awaitsMirror }

func (s *kubeletSource) update(ctx context.Context, r *readings) (changed bool) {
	calls := &r.kubeletCalls
	poll := !r.now.Before(s.nextPoll)
	if poll || len(r.cgroupDirs) != s.watchedCgroups {
		s.watchFiles(r)
	}
	fileChanged := s.fileEvent.take()
	calls.read = poll || fileChanged || r.isDue(calls.followUp) || r.isDue(r.report.Recheck)
	calls.restarted = false
	if r.isDue(calls.followUp) {
		calls.followUp = time.Time{}
	}
	switch {
	case poll:
		s.nextPoll = r.now.Add(pollInterval)
		changed = s.read(ctx, r, s.client.Read)
	case calls.read:
		changed = s.read(ctx, r, s.client.ReadPods)
	}
	if calls.read && r.PodResources == nil {
		s.nextPoll = deadline.Earliest(s.nextPoll, time.Now().Add(wait.Jitter(retryInterval, 0.5)))
	}
	if r.starting && s.awaitsMirror {
		calls.followUp = deadline.Earliest(calls.followUp, time.Now().Add(followUpDelay))
	}
	r.wakeAt(s.nextPoll)
	r.wakeAt(calls.followUp)
	return changed
}

func (s *kubeletSource) readOnce(ctx context.Context, r *readings) error {
	s.read(ctx, r, s.client.Read)
	s.close()
	return nil
}

func (s *kubeletSource) watchFiles(r *readings) {
	dirs := []string{s.env.Kubelet.Root, s.env.Kubelet.DevicePlugins, filepath.Dir(s.env.Socket)}
	problem := errorText(s.files.Watch(append(dirs, r.cgroupDirs...)...))
	switch before := r.kubeletCalls.watchProblem; {
	case problem != "" && before == "":
		s.env.Log.Warn(problem)
	case problem == "" && before != "":
		s.env.Log.Info("changes are seen at once again")
	}
	r.kubeletCalls.watchProblem = problem
	s.watchedCgroups = len(r.cgroupDirs)
}

// read reports whether anything differs from the last reading.
func (s *kubeletSource) read(
	ctx context.Context, r *readings, call func(context.Context) (*kubelet.PodResources, error),
) (changed bool) {
	// Each time is taken before what it vouches for. The checkpoints are read last, so that they have all that
	// List shows unless the mirror lags.
	times := &r.Notes.ReadTimes
	times.Listed = time.Now()
	resources, err := call(ctx)
	times.Mirrored = s.mirrorStamp()
	mirrorProblem := ""
	if statecopy.IsStalled(times.Mirrored) {
		mirrorProblem = statecopy.ErrStalled.Error()
	}
	checkpoints := s.checkpoints.Read()

	calls := &r.kubeletCalls
	r.Kubelet.List = nil
	r.Kubelet.Allocatable = nil
	if err != nil {
		s.env.noteError(debug.SourceKubelet)
	} else {
		// A kubelet that was down when the agent started has also started since.
		isFirstReading := s.connections == 0 && r.Notes.PodResourcesProblem == ""
		calls.restarted = s.client.Connections() != s.connections && !isFirstReading
		if s.client.Connections() != s.connections {
			times.Connected = time.Now()
		}
		// A kubelet makes a new socket when it starts, and that is usually long before the agent does. The mirror's
		// copies then have all that an earlier kubelet wrote, and the first report need not wait for the next ones.
		if isFirstReading {
			times.Connected = deadline.Earliest(times.Connected, s.socketTime())
		}
		calls.answered = time.Now()
		s.connections = s.client.Connections()
		r.Kubelet.List, r.Kubelet.Allocatable = s.client.Replies()
	}
	if checkpoints.Problem != "" || mirrorProblem != "" {
		s.env.noteError(debug.SourceCheckpoints)
	} else {
		calls.checkpointed = time.Now()
	}

	changed = resources != r.PodResources || errorText(err) != r.Notes.PodResourcesProblem ||
		checkpoints != r.Kubelet.Checkpoints || mirrorProblem != r.Notes.MirrorProblem || calls.restarted
	s.awaitsMirror = times.CopiesPredateKubelet() && mirrorProblem == ""
	r.PodResources = resources
	r.Notes.PodResourcesProblem = errorText(err)
	r.Kubelet.Checkpoints = checkpoints
	r.Kubelet.Contents = s.checkpoints.Contents()
	r.Notes.MirrorProblem = mirrorProblem
	return changed
}

func modificationTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (s *kubeletSource) describe(r *readings, status *debug.Status) {
	listed := 0
	if r.PodResources != nil {
		listed = len(r.PodResources.Pods)
	}
	summary := words.Count(listed, "pod")
	calls := r.kubeletCalls
	checkpointProblem := cmp.Or(r.Notes.MirrorProblem, r.Kubelet.Checkpoints.Problem)
	status.Sources = append(status.Sources,
		sourcePart("PodResources", summary, r.Notes.PodResourcesProblem, calls.answered, r.PodResources),
		sourcePart("checkpoints", "read", checkpointProblem, calls.checkpointed, r.Kubelet.Checkpoints),
		sourcePart("inotify", "watching", calls.watchProblem, time.Time{}, nil))
}

// signalsChange reports whether a change to the file may mean that the kubelet's answers differ.
func (l Location) signalsChange(path string) bool {
	name := filepath.Base(path)
	switch name {
	case podresources.CPUCheckpointName, podresources.MemoryCheckpointName, podresources.DeviceCheckpointName:
		return true
	case filepath.Base(l.Socket):
		return true
	}
	isPodCgroup := strings.Contains(name, "pod") && strings.HasPrefix(path, filepath.Join(l.HostRoot, "sys"))
	return isPodCgroup || slices.Contains(podresources.SignalNames(), name)
}
