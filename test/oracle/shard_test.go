//go:build linux

package oracle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

const (
	// shardVariable holds a child process's shard, as JSON.
	shardVariable = "ORACLE_SHARD"
	// replays is how often ORACLE_REPLAY plays its seed.
	replays = 20
)

// shard is one child process's part of a run.
type shard struct {
	// The child plays FirstSeed, FirstSeed+Stride and so on, until it has judged Verdicts.
	FirstSeed, Stride, Verdicts int
	Replay                      bool
	// Starts makes each verdict one on whether a kubelet starts, and not on a pod.
	Starts bool
	// Trials makes each verdict a whole answer of try-config.
	Trials  bool
	Shrinks int
	Profile string
	// ParentNamespace lets the child make sure that its mounts are its own.
	ParentNamespace string
}

func mountNamespace() (string, error) { return os.Readlink("/proc/self/ns/mnt") }

// isolatedChild returns a command that runs this program again, in a mount namespace of its own.
func isolatedChild(ctx context.Context, variables ...string) *exec.Cmd {
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Env = slices.Concat(os.Environ(), variables, []string{"GOMAXPROCS=1"})
	child.Stderr = os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		child.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return child
}

// run plays the shard in a child process with a mount namespace of its own.
func (s shard) run(ctx context.Context) (*tally, error) {
	var err error
	s.ParentNamespace, err = mountNamespace()
	if err != nil {
		return nil, err
	}
	child := isolatedChild(ctx, shardVariable+"="+string(toJSON(s)), "GOGC=800")
	output, err := child.Output()
	if err != nil {
		return nil, fmt.Errorf("playing from seed %d in a mount namespace, which needs root or user namespaces: %w",
			s.FirstSeed, err)
	}
	result := newTally()
	if err := json.Unmarshal(output, result); err != nil {
		return nil, fmt.Errorf("reading the tally from seed %d: %w", s.FirstSeed, err)
	}
	result.CPUTime = child.ProcessState.UserTime() + child.ProcessState.SystemTime()
	return result, nil
}

// serveShard is the child process. It writes its tally to standard output.
func serveShard(encoded string) error {
	var s shard
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return fmt.Errorf("reading %s: %w", shardVariable, err)
	}
	if s.Profile != "" {
		file, err := os.Create(s.Profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := coverHostPaths(s.ParentNamespace); err != nil {
		return err
	}
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	play := s.play
	if s.Starts {
		play = s.playStarts
	} else if s.Trials {
		play = s.playTrials
	}
	result, err := play()
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// coverHostPaths mounts tmpfs over the paths that cadvisor and the device manager have built in.
func coverHostPaths(parentNamespace string) error {
	own, err := mountNamespace()
	if err != nil {
		return err
	}
	if parentNamespace == "" || parentNamespace == own {
		return errors.New("refusing to mount outside a private mount namespace: only the test may start its children")
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	for _, dir := range []string{"/var/lib", systemDir} {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
			return fmt.Errorf("mounting tmpfs on %s: %w", dir, err)
		}
	}
	return errors.Join(
		os.MkdirAll(hostRoot+"/sys/devices", 0o755),
		os.Symlink(systemDir, hostRoot+systemDir),
		os.MkdirAll(hostRoot+"/sys/bus/pci", 0o755),
		os.Symlink(systemDir+"/pci", hostRoot+"/sys/bus/pci/devices"))
}

func (s shard) play() (*tally, error) {
	result := newTally()
	for round := 0; result.Verdicts < s.Verdicts || s.Replay && round < replays; round++ {
		scenario := drawScenario(s.FirstSeed + round*s.Stride)
		if err := scenario.machine.writeSysfs(); err != nil {
			return nil, fmt.Errorf("seed %d: writing sysfs: %w", scenario.seed, err)
		}
		failures, err := scenario.play(result)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w\n%s", scenario.seed, err, scenario)
		}
		for _, found := range failures {
			result.Wrong[found.kind]++
			if result.Wrong[found.kind] > 1 {
				continue
			}
			result.FirstSeeds[found.kind] = scenario.seed
			if len(result.Failures) < s.Shrinks {
				result.Failures = append(result.Failures, shrink(found).String())
			}
		}
	}
	return result, nil
}

// toJSON is for types that always encode.
func toJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// throughJSON returns the object as the other end of a connection to the API server gets it.
func throughJSON[T any](object *T) (*T, error) {
	received := new(T)
	return received, json.Unmarshal(toJSON(object), received)
}
