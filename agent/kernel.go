package agent

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

const (
	// cgroupInterval leaves a second of the 5 s within which a lasting finding is published.
	cgroupInterval = 4 * time.Second
	sampleInterval = 10 * time.Second
)

type cgroupReading struct {
	cgroups *hoststate.Cgroups
	host    *hoststate.Host
	// dirs are the directories in which pods' cgroups come and go.
	dirs []string
}

// kernelSource reads the cpusets of the pods' cgroups, and samples the usage counters.
type kernelSource struct {
	env     environment
	reader  *cgroup.Reader
	cgroups *poller[cgroupReading]
	samples *poller[*hoststate.UsageSample]
	// pods tells the pollers' goroutines which containers run.
	pods atomic.Pointer[[]kubelet.Pod]
	// report tells them which CPUs are exclusive, and which interrupts are known to fire there.
	report atomic.Pointer[report.Report]

	sampling bool
}

func newKernelSource(env environment) (source, error) {
	s := &kernelSource{env: env, reader: cgroup.NewReader(env.hostFS())}
	s.pods.Store(new([]kubelet.Pod))
	s.report.Store(new(report.Report))
	s.cgroups = newPoller(env.wake, s.readCgroups)
	s.samples = newPoller(env.wake, s.sample)
	s.cgroups.request()
	return s, nil
}

func (s *kernelSource) readCgroups(context.Context) (cgroupReading, time.Duration, error) {
	s.reader.SetPods(*s.pods.Load())
	cgroups, err := s.reader.Read()
	if err != nil {
		s.env.noteError(debug.SourceCgroups)
	}
	reading := cgroupReading{cgroups: cgroups, host: s.reader.Host()}
	for _, dir := range s.reader.WatchPaths() {
		reading.dirs = append(reading.dirs, filepath.Join(s.env.HostRoot, dir))
	}
	return reading, cgroupInterval, err
}

func (s *kernelSource) sample(context.Context) (*hoststate.UsageSample, time.Duration, error) {
	// Sample fails only as Read does, and it still returns the host's counters.
	sample, _ := s.reader.Sample(time.Now(), s.report.Load().Focus())
	return sample, sampleInterval, nil
}

func (s *kernelSource) run(ctx context.Context) {
	var sampling sync.WaitGroup
	sampling.Go(func() { s.samples.run(ctx) })
	s.cgroups.run(ctx)
	sampling.Wait()
}

func (s *kernelSource) tried() bool { return s.cgroups.tried() }

func (s *kernelSource) update(_ context.Context, r *readings) bool {
	s.pods.Store(new(r.Kubelet.Pods))
	s.report.Store(new(r.report))
	// Sampling begins once the pods are known, because they say to which group a cgroup belongs.
	if !s.sampling && !r.starting {
		s.sampling = true
		s.samples.request()
	}
	// An early reading waits for a call to the kubelet, which bounds how often it can be taken.
	if r.kubeletCalls.read && r.isDue(r.report.CgroupsDue) {
		s.cgroups.request()
	}

	changed := s.updateCgroups(r)
	if sample := s.samples.take(); sample != nil {
		r.Sample = sample.value
		changed = true
	}
	return changed
}

// updateCgroups passes on a new reading, unless auditing it could only repeat the last audit.
func (s *kernelSource) updateCgroups(r *readings) bool {
	reading := s.cgroups.take()
	if reading == nil {
		return false
	}
	r.cgroupDirs = reading.value.dirs
	kernel := report.Kernel{Problem: errorText(reading.err)}
	if reading.err == nil {
		kernel.Cgroups = reading.value.cgroups
		kernel.Host = reading.value.host
	}
	if r.report.Audited && kernel == *r.Kernel && !r.isDue(r.report.CgroupsDue) {
		return false
	}
	r.Kernel = &kernel
	return true
}

func (s *kernelSource) readOnce(_ context.Context, r *readings) error {
	r.ReadKernel(r.now)
	return nil
}

func (s *kernelSource) describe(_ *readings, status *debug.Status) {
	reading := s.cgroups.get()
	cgroups := reading.value.cgroups
	pods := 0
	if cgroups != nil {
		pods = len(cgroups.Pods)
	}
	status.Sources = append(status.Sources,
		sourcePart("cgroups", words.Count(pods, "pod"), errorText(reading.err), reading.succeeded, cgroups))
}
