package main

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/numascout/numascout/scheduler/numafit"
	"github.com/numascout/numascout/test/fixture"
)

func load(t *testing.T, d defaults, text string) *config.KubeSchedulerConfiguration {
	d.install()
	const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	object, err := runtime.Decode(scheme.Codecs.UniversalDecoder(), []byte(header+text))
	fixture.Must(t, err)
	configuration := object.(*config.KubeSchedulerConfiguration)
	configuration.APIVersion = "kubescheduler.config.k8s.io/v1"
	if err := validation.ValidateKubeSchedulerConfiguration(configuration); err != nil {
		t.Fatal(err)
	}
	return configuration
}

func weights(profile config.KubeSchedulerProfile) map[string]int32 {
	byName := map[string]int32{}
	for _, plugin := range profile.Plugins.MultiPoint.Enabled {
		byName[plugin.Name] = plugin.Weight
	}
	return byName
}

func argsOf(profile config.KubeSchedulerProfile, plugin string) runtime.Object {
	for _, entry := range profile.PluginConfig {
		if entry.Name == plugin {
			return entry.Args
		}
	}
	return nil
}

func TestAnEmptyConfigurationDoesNotContendWithTheStockScheduler(t *testing.T) {
	got := load(t, defaults{namespace: "ours"}, "")
	fixture.Expect(t, "the lease", "numascout-scheduler", got.LeaderElection.ResourceName)
	fixture.Expect(t, "its namespace", "ours", got.LeaderElection.ResourceNamespace)
	fixture.Expect(t, "the client's rate", 500, got.ClientConnection.QPS)
	profile := got.Profiles[0]
	fixture.Expect(t, "the profile", "numascout", profile.SchedulerName)
	fit := argsOf(profile, "NodeResourcesFit").(*config.NodeResourcesFitArgs)
	fixture.Expect(t, "the strategy", config.MostAllocated, fit.ScoringStrategy.Type)
	fixture.Expect(t, "NUMAFit's args", nil, argsOf(profile, numafit.Name))

	var others int32
	for name, weight := range weights(profile) {
		if name != numafit.Name {
			others += weight
		}
	}
	// A misaligned node scores 90 and an untrusted one 0.
	if ours := weights(profile)[numafit.Name]; ours*90 <= others*100 {
		t.Errorf("a weight of %d against %d does not put untrusted nodes last", ours, others)
	}
}

func TestAConfigurationHasTheLastWord(t *testing.T) {
	got := load(t, defaults{namespace: "ours", allowUntrustedNodes: true}, `
leaderElection: {resourceName: mine}
profiles:
- schedulerName: plain
- schedulerName: gentle
  plugins:
    multiPoint: {enabled: [{name: NUMAFit, weight: 3}]}
    postFilter: {disabled: [{name: "*"}]}
  pluginConfig:
  - {name: NUMAFit, args: {allowUntrustedNodes: false}}
`)
	fixture.Expect(t, "the lease", "mine", got.LeaderElection.ResourceName)
	for i, want := range []struct {
		weight     int32
		preemption bool
		args       string
	}{{numafit.Weight, true, `{"allowUntrustedNodes":true}`}, {3, false, `{"allowUntrustedNodes":false}`}} {
		profile := got.Profiles[i]
		_, ours := weights(profile)[numafit.PreemptionName]
		_, stock := weights(profile)["DefaultPreemption"]
		fixture.Expect(t, "the weight", want.weight, weights(profile)[numafit.Name])
		fixture.Expect(t, "NUMAPreemption", want.preemption, ours)
		fixture.Expect(t, "DefaultPreemption", !want.preemption, stock)
		fixture.Expect(t, "the args", want.args, string(argsOf(profile, numafit.Name).(*runtime.Unknown).Raw))
	}
}

func TestFlagsForTheServersVersion(t *testing.T) {
	for version, want := range map[string]map[string]string{
		"v1.31.14":            {"emulated-version": "1.34", "feature-gates": gatesBeforeDRA},
		"v1.34.3-eks-4f2d8a1": {"emulated-version": "1.34"},
		"v1.36.0+k3s1":        {"emulated-version": "1.36"},
		"v1.37.2":             nil,
		"v1.38.0":             nil,
	} {
		got, err := flagsFor(&apiversion.Info{GitVersion: version})
		fixture.Must(t, err)
		fixture.Expect(t, version, want, got)
	}
	got, err := flagsFor(&apiversion.Info{GitVersion: "v1.37.2", EmulationMajor: "1", EmulationMinor: "35"})
	fixture.Must(t, err)
	fixture.Expect(t, "an emulating server", map[string]string{"emulated-version": "1.35"}, got)

	for version, words := range map[string]string{
		"v1.30.9": "the API server is Kubernetes 1.30, and this release of numascout-scheduler serves only 1.31 to 1.38",
		"v1.39.0": "serves only 1.31 to 1.38",
		"v2.37.0": "serves only 1.31 to 1.38",
		"latest":  "--emulated-version",
	} {
		if _, err := flagsFor(&apiversion.Info{GitVersion: version}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", version, err, words)
		}
	}
}
