package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// During an upgrade, a load balancer has old and new API servers behind it, and nothing lists them all. The scheduler
// must suit the oldest, so it asks many times. With two new servers of three, it then takes the upgrade for finished
// in one check of 200,000. That costs a restart, and requests that fail and are retried until the last one is new.
const (
	answersAtStart  = 10
	answersToChange = 30
	answerInterval  = 250 * time.Millisecond
	checkInterval   = 10 * time.Second
)

// askFunc asks one of the API servers.
type askFunc func(context.Context) (server, error)

// followServer sets the flags that suit the API server, and ends the program once it would need others. Feature gates
// cannot change while it runs, so it relies on its kubelet to start it again. Whoever gives --emulated-version takes
// all of that over.
func followServer(ctx context.Context, flags *pflag.FlagSet, config *rest.Config) error {
	if flags.Changed("emulated-version") {
		return nil
	}
	client, err := newServerClient(config)
	if err != nil {
		return err
	}
	inUse, err := flagsForAll(ctx, client.ask)
	if err != nil {
		return err
	}
	klog.InfoS("Adjusting to the API server", "emulatedVersion", inUse.EmulatedVersion, "featureGates", inUse.FeatureGates)
	if err := inUse.addTo(flags); err != nil {
		return fmt.Errorf("adjusting the flags to the API server: %w", err)
	}
	go func() {
		if awaitChange(ctx, client.ask, inUse) == nil {
			terminate()
		}
	}()
	return nil
}

// flagsForAll returns the flags that suit every API server that answers.
func flagsForAll(ctx context.Context, ask askFunc) (serverFlags, error) {
	common, err := ask(ctx)
	if err != nil {
		return serverFlags{}, err
	}
	for range answersAtStart - 1 {
		// One server that is down for its upgrade must not keep the scheduler from starting.
		if another, err := ask(ctx); err == nil {
			common = common.commonWith(another)
		}
	}
	return common.flags()
}

// addTo leaves alone a feature gate that the command line sets.
func (f serverFlags) addTo(flags *pflag.FlagSet) error {
	if f.EmulatedVersion != "" {
		if err := flags.Set("emulated-version", f.EmulatedVersion); err != nil {
			return err
		}
	}
	given := flags.Lookup("feature-gates").Value.String()
	for gate := range strings.SplitSeq(f.FeatureGates, ",") {
		name, _, _ := strings.Cut(gate, "=")
		if name == "" || strings.Contains(given, name+"=") {
			continue
		}
		if err := flags.Set("feature-gates", gate); err != nil {
			return err
		}
	}
	return nil
}

// awaitChange returns nil once the API servers need other flags than those in use.
func awaitChange(ctx context.Context, ask askFunc, inUse serverFlags) error {
	return wait.PollUntilContextCancel(ctx, checkInterval, false, func(ctx context.Context) (bool, error) {
		return hasChanged(ctx, ask, inUse), nil
	})
}

// hasChanged asks once if nothing has changed. It is false unless a new process could start: a scheduler that runs is
// better than one that exits because the API server is down, or is of a version that it does not serve.
func hasChanged(ctx context.Context, ask askFunc, inUse serverFlags) bool {
	var needed serverFlags
	for range answersToChange {
		answer, err := ask(ctx)
		if err != nil {
			klog.V(2).InfoS("Cannot tell whether the API server has changed", "err", err)
			return false
		}
		if needed, err = answer.flags(); err != nil {
			klog.ErrorS(err, "Upgrade numascout: the scheduler goes on, but would not start again")
			return false
		}
		if needed == inUse {
			return false
		}
		time.Sleep(answerInterval)
	}
	klog.InfoS("The API server has changed: exiting, to start again with the flags that suit it",
		"emulatedVersion", needed.EmulatedVersion, "featureGates", needed.FeatureGates)
	return true
}

// terminate takes kube-scheduler's own way out, on which it stops scheduling and then gives up its lease.
func terminate() {
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Signal(syscall.SIGTERM)
	}
	if err != nil {
		klog.ErrorS(err, "Cannot signal itself to stop: exiting at once, so another replica must wait for the lease to expire")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}
