package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	baseversion "k8s.io/component-base/version"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

// The minor versions of Kubernetes 1 that bound what the scheduler can serve.
const (
	oldestServed = 31
	// oldestEmulated is as far back as kube-scheduler's --emulated-version goes.
	oldestEmulated = 34
)

// gatesBeforeDRA turns off what needs resource.k8s.io/v1, which came with 1.34.
const gatesBeforeDRA = "DynamicResourceAllocation=false,DRAPrioritizedList=false," +
	"DRASchedulerFilterTimeout=false,DRAAdminAccess=false"

func builtVersion() *utilversion.Version {
	return utilversion.MustParse(baseversion.DefaultKubeBinaryVersion)
}

// connection is the way to the API server, and the namespace in which the scheduler runs.
type connection struct {
	config    *rest.Config
	namespace string
}

// connect finds the API server as kube-scheduler will, which ignores --kubeconfig if it has --config.
func connect(flags *pflag.FlagSet) (connection, error) {
	kubeconfig := flags.Lookup("kubeconfig").Value.String()
	if path := flags.Lookup("config").Value.String(); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return connection{}, fmt.Errorf("reading the configuration: %w", err)
		}
		var configuration configv1.KubeSchedulerConfiguration
		if err := yaml.Unmarshal(text, &configuration); err != nil {
			return connection{}, fmt.Errorf("reading the configuration %s: %w", path, err)
		}
		kubeconfig = configuration.ClientConnection.Kubeconfig
	}
	overrides := &clientcmd.ConfigOverrides{}
	overrides.ClusterInfo.Server = flags.Lookup("master").Value.String()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return connection{}, fmt.Errorf("finding the API server (outside a pod, give --kubeconfig, "+
			"or clientConnection.kubeconfig in the file of --config): %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return connection{}, fmt.Errorf("finding the scheduler's namespace: %w", err)
	}
	return connection{config: config, namespace: namespace}, nil
}

// adjustToServer sets the flags without which the scheduler would wait for ever for resources that an
// older API server lacks. Whoever gives --emulated-version takes that over.
func adjustToServer(flags *pflag.FlagSet, config *rest.Config) error {
	if flags.Changed("emulated-version") {
		return nil
	}
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("making a client for the API server: %w", err)
	}
	info, err := client.ServerVersion()
	if err != nil {
		return fmt.Errorf("asking the API server for its version: %w", err)
	}
	adjustments, err := flagsFor(info)
	if err != nil {
		return err
	}
	for name, value := range adjustments {
		klog.InfoS("Adjusting to the API server", "version", info.GitVersion, "flag", name, "value", value)
		if err := flags.Set(name, value); err != nil {
			return fmt.Errorf("setting --%s=%s for the API server %s: %w", name, value, info.GitVersion, err)
		}
	}
	return nil
}

// flagsFor returns the value of each flag that the scheduler needs with such an API server.
func flagsFor(info *apiversion.Info) (map[string]string, error) {
	// A server that emulates an older version serves only that version's resources.
	var emulated string
	if info.EmulationMajor != "" {
		emulated = info.EmulationMajor + "." + strings.TrimSuffix(info.EmulationMinor, "+")
	}
	server, err := utilversion.ParseGeneric(cmp.Or(emulated, info.GitVersion))
	if err != nil {
		return nil, fmt.Errorf("reading the API server's version (--emulated-version would say it): %w", err)
	}
	built, minor := builtVersion().Minor(), server.Minor()
	// Kubernetes lets a scheduler be one minor version older than the API server.
	newestServed := built + 1
	switch {
	case server.Major() != 1 || minor < oldestServed || minor > newestServed:
		return nil, fmt.Errorf("the API server is Kubernetes %d.%d, and this release of %s serves only 1.%d to 1.%d",
			server.Major(), minor, commandName, oldestServed, newestServed)
	case minor < oldestEmulated:
		return map[string]string{
			"emulated-version": fmt.Sprintf("1.%d", oldestEmulated),
			"feature-gates":    gatesBeforeDRA,
		}, nil
	case minor < built:
		return map[string]string{"emulated-version": fmt.Sprintf("1.%d", minor)}, nil
	default:
		return nil, nil
	}
}
