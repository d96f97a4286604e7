package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/utils/ptr"
)

// This file has the rules of ValidateKubeletConfiguration, in apis/config/validation, on pods, images and servers.

func (c *startCheck) checkRanges() {
	const unbounded, lastPort = math.MaxInt64, 65535
	fewestLogFiles := int64(math.MinInt32)
	if c.minor >= 33 {
		fewestLogFiles = 2
	}
	// Where a field that is no pointer is 0, the kubelet takes that for valid or fills in a valid default.
	for _, number := range []struct {
		key              string
		value, low, high int64
	}{
		{"maxPods", int64(c.MaxPods), 0, unbounded},
		{"podsPerCore", int64(c.PodsPerCore), 0, unbounded},
		{"maxOpenFiles", c.MaxOpenFiles, 0, unbounded},
		{"oomScoreAdj", int64(c.OOMScoreAdj), -1000, 1000},
		{"registryBurst", int64(c.RegistryBurst), 0, unbounded},
		{"registryPullQPS", int64(c.RegistryPullQPS), 0, unbounded},
		{"maxParallelImagePulls", int64(ptr.Deref(c.MaxParallelImagePulls, 1)), 1, unbounded},
		{"imageGCHighThresholdPercent", int64(ptr.Deref(c.ImageGCHighThresholdPercent, 0)), 0, 100},
		{"imageGCLowThresholdPercent", int64(ptr.Deref(c.ImageGCLowThresholdPercent, 0)), 0, 100},
		{"kubeAPIBurst", int64(c.KubeAPIBurst), 0, unbounded},
		{"kubeAPIQPS", int64(c.KubeAPIQPS), 0, unbounded},
		{"eventBurst", int64(c.EventBurst), 0, unbounded},
		{"eventRecordQPS", int64(c.EventRecordQPS), 0, unbounded},
		{"nodeLeaseDurationSeconds", int64(c.NodeLeaseDurationSeconds), 0, unbounded},
		{"nodeStatusMaxImages", int64(c.NodeStatusMaxImages), -1, unbounded},
		{"port", int64(c.Port), 0, lastPort},
		{"readOnlyPort", int64(c.ReadOnlyPort), 0, lastPort},
		{"healthzPort", int64(c.HealthzPort), 0, lastPort},
		{"iptablesDropBit", int64(c.IPTablesDropBit), 0, 31},
		{"iptablesMasqueradeBit", int64(c.IPTablesMasqueradeBit), 0, 31},
		{"containerLogMaxFiles", int64(ptr.Deref(c.ContainerLogMaxFiles, 2)), fewestLogFiles, unbounded},
		{"containerLogMaxWorkers", int64(ptr.Deref(c.ContainerLogMaxWorkers, 1)), 1, unbounded},
	} {
		expected := fmt.Sprintf("from %d to %d", number.low, number.high)
		if number.high == unbounded {
			expected = fmt.Sprintf("%d or more", number.low)
		}
		if number.value < number.low || number.value > number.high {
			c.invalid(fmt.Sprint(number.value), expected, number.key)
		}
	}
}

func (c *startCheck) checkPods() {
	if c.RunOnce && c.minor >= 32 {
		c.report(StartError{
			Fault: InvalidValue, Field: Field{"runOnce"}, Expected: "no runOnce from 1.32 on", Seen: "true", Fix: removal("runOnce"),
		})
	}
	if period := c.CrashLoopBackOff.MaxContainerRestartPeriod; period != nil && c.minor >= 32 {
		field := Field{"crashLoopBackOff", "maxContainerRestartPeriod"}
		if gate := "KubeletCrashLoopBackOffMax"; c.isOff(gate) {
			c.needsGate(gate, field...)
		}
		if period.Duration < time.Second || period.Truncate(time.Millisecond) > 5*time.Minute {
			c.invalid(period.Duration.String(), "from 1s to 5m", field...)
		}
	}
	if c.UserNamespaces != nil && c.UserNamespaces.IDsPerPod != nil && c.minor >= 33 {
		const unit = 1 << 16
		if ids := *c.UserNamespaces.IDsPerPod; ids < unit || ids%unit != 0 || ids > math.MaxUint32 {
			c.invalid(fmt.Sprint(ids), "a multiple of 65536, above 0 and below 2^32", "userNamespaces", "idsPerPod")
		}
	}
	c.checkSysctls()
}

// sysctlName is a sysctl's name, and sysctlPattern a name or the start of one before a star.
var (
	sysctlName    = regexp.MustCompile(`^(` + sysctlWord + `[./])*` + sysctlWord + `$`)
	sysctlPattern = regexp.MustCompile(`^(` + sysctlWord + `[./])*(([a-z0-9][-_a-z0-9]*)?[a-z0-9*])$`)
)

const sysctlWord = `[a-z0-9]([-_a-z0-9]*[a-z0-9])?`

func isNamespacedSysctl(name string, form *regexp.Regexp) bool {
	const longest = 253
	if len(name) > longest || !form.MatchString(name) {
		return false
	}
	namespace, _, _ := sysctl.GetNamespace(name)
	return namespace != sysctl.UnknownNamespace
}

// checkSysctls also has NewAllowlist, in sysctl/allowlist.go.
func (c *startCheck) checkSysctls() {
	const namespaced = "only sysctls that each pod has its own of, such as those under net"
	for _, pattern := range c.AllowedUnsafeSysctls {
		if !isNamespacedSysctl(pattern, sysctlPattern) {
			c.invalid(quote(pattern), namespaced, "allowedUnsafeSysctls")
		}
	}

	const key = "defaultPodSysctls"
	if len(c.DefaultPodSysctls) == 0 || c.minor < 37 {
		return
	}
	if gate := "DefaultPodSysctls"; c.isOff(gate) {
		c.needsGate(gate, key)
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.DefaultPodSysctls)) {
		switch {
		case !isNamespacedSysctl(name, sysctlName):
			c.invalid(quote(name), namespaced, key)
		case seen[sysctl.NormalizeName(name)]:
			c.invalid(quote(name)+" in two spellings", "without repeats", key)
		}
		seen[sysctl.NormalizeName(name)] = true
	}
}

func (c *startCheck) checkShutdown() {
	const allKey, criticalKey = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
	const byPriorityKey = "shutdownGracePeriodByPodPriority"
	all, critical := c.ShutdownGracePeriod.Duration, c.ShutdownGracePeriodCriticalPods.Duration
	hasPeriod := all > 0 || critical > 0
	if gate := "GracefulNodeShutdownBasedOnPodPriority"; len(c.ShutdownGracePeriodByPodPriority) > 0 {
		if c.isOff(gate) {
			c.needsGate(gate, byPriorityKey)
		}
		if hasPeriod {
			c.report(StartError{
				Fault: Conflict, Field: Field{byPriorityKey}, Expected: "no " + allKey + " beside " + byPriorityKey, Seen: "both",
			})
		}
	}
	if gate := "GracefulNodeShutdown"; c.isOff(gate) {
		if hasPeriod {
			c.needsGate(gate, allKey)
		}
		return
	}
	if all != 0 && all < time.Second {
		c.invalid(all.String(), "0, or 1s or more", allKey)
	}
	if critical != 0 && critical < time.Second {
		c.invalid(critical.String(), "0, or 1s or more", criticalKey)
	}
	if critical > all {
		c.report(StartError{
			Fault: Conflict, Field: Field{criticalKey},
			Expected: fmt.Sprintf("%s to be at most %s, which is %s", criticalKey, allKey, all), Seen: critical.String(),
		})
	}
}

func (c *startCheck) checkImages() {
	const lowKey, oldestKey = "imageGCLowThresholdPercent", "imageMaximumGCAge"
	low, high := ptr.Deref(c.ImageGCLowThresholdPercent, defaultImageGCLow), ptr.Deref(c.ImageGCHighThresholdPercent, defaultImageGCHigh)
	if low >= high {
		c.report(StartError{
			Fault: Conflict, Field: Field{lowKey},
			Expected: fmt.Sprintf("%s to be below imageGCHighThresholdPercent, which is %d", lowKey, high), Seen: fmt.Sprint(low),
			Uncertain: c.ImageGCLowThresholdPercent == nil || c.ImageGCHighThresholdPercent == nil,
		})
	}

	youngest, oldest := cmp.Or(c.ImageMinimumGCAge.Duration, defaultImageMinimumGCAge), c.ImageMaximumGCAge.Duration
	if youngest < 0 && c.minor >= 36 {
		c.invalid(youngest.String(), "0 or more", "imageMinimumGCAge")
	}
	if gate := "ImageMaximumGCAge"; oldest != 0 && c.isOff(gate) {
		c.needsGate(gate, oldestKey)
	}
	if oldest != 0 && oldest <= max(youngest, 0) {
		c.invalid(oldest.String(), fmt.Sprintf("0, or above imageMinimumGCAge, which is %s", youngest), oldestKey)
	}

	if pulls := ptr.Deref(c.MaxParallelImagePulls, 1); pulls > 1 && ptr.Deref(c.SerializeImagePulls, false) {
		c.report(StartError{
			Fault: Conflict, Field: Field{"maxParallelImagePulls"},
			Expected: "maxParallelImagePulls to be 1 while serializeImagePulls is true", Seen: fmt.Sprint(pulls),
			Fix: setTo(false, "serializeImagePulls"),
		})
	}
	if c.minor >= 33 {
		c.checkImageVerification()
	}
}

func (c *startCheck) checkImageVerification() {
	const policyKey, listKey = "imagePullCredentialsVerificationPolicy", "preloadedImagesVerificationAllowlist"
	const byList = "NeverVerifyAllowlistedImages"
	policy, patterns := c.ImagePullCredentialsVerificationPolicy, c.PreloadedImagesVerificationAllowlist
	if policy != "" {
		checkChoice(c, policy, []string{"NeverVerify", "NeverVerifyPreloadedImages", byList, "AlwaysVerify"}, policyKey)
		if gate := "KubeletEnsureSecretPulledImages"; c.isOff(gate) {
			c.needsGate(gate, policyKey)
		}
	}
	if len(patterns) > 0 && policy != byList {
		c.report(StartError{
			Fault: Conflict, Field: Field{listKey},
			Expected: fmt.Sprintf("no %s unless %s is %s", listKey, policyKey, byList), Seen: "a list",
		})
	}
	for _, pattern := range patterns {
		if !isImagePattern(pattern) {
			c.invalid(quote(pattern), "images without a tag or a digest, or prefixes that end in /*", listKey)
		}
	}
}

// isImagePattern is getAllowlistImagePattern in images/pullmanager/image_pull_policies.go.
func isImagePattern(pattern string) bool {
	if prefix, isPrefix := strings.CutSuffix(pattern, "/*"); isPrefix {
		return prefix != "" && !strings.Contains(prefix, "*") && pattern == strings.TrimSpace(pattern)
	}
	parsed, err := reference.Parse(pattern)
	named, hasName := parsed.(reference.Named)
	return err == nil && hasName && reference.IsNameOnly(named)
}

func (c *startCheck) checkServers() {
	const usualHairpin = "promiscuous-bridge"
	checkChoice(c, cmp.Or(c.HairpinMode, usualHairpin), []string{usualHairpin, "hairpin-veth", "none"}, "hairpinMode")
	if gate := "RotateKubeletServerCertificate"; c.ServerTLSBootstrap && c.isOff(gate) {
		c.needsGate(gate, "serverTLSBootstrap")
	}
	for _, taint := range c.RegisterWithTaints {
		if !isValidTaint(taint) {
			expected := "taints with a valid key, value and effect, and without timeAdded"
			c.invalid(quote(taint.ToString()), expected, "registerWithTaints")
		}
	}
	if c.minor >= 38 {
		c.checkKeyAlgorithms()
	}
}

// isValidTaint is CheckTaintValidation in pkg/util/taints.
func isValidTaint(taint corev1.Taint) bool {
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	return len(validation.IsQualifiedName(taint.Key)) == 0 && len(validation.IsValidLabelValue(taint.Value)) == 0 &&
		slices.Contains(effects, taint.Effect) && taint.TimeAdded == nil
}

func (c *startCheck) checkKeyAlgorithms() {
	algorithms := []string{"ECDSA-P256", "ECDSA-P384", "RSA-2048", "RSA-3072", "RSA-4096", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87"}
	server := ptr.Deref(c.ServerCertificateKeyAlgorithm, algorithms[0])
	checkChoice(c, server, algorithms, "serverCertificateKeyAlgorithm")
	checkChoice(c, ptr.Deref(c.ClientCertificateKeyAlgorithm, algorithms[0]), algorithms, "clientCertificateKeyAlgorithm")

	const needed = "VersionTLS13"
	if lowest := cmp.Or(c.TLSMinVersion, "VersionTLS12"); strings.HasPrefix(server, "ML-DSA") && lowest != needed {
		c.report(StartError{
			Fault: Conflict, Field: Field{"tlsMinVersion"},
			Expected: "tlsMinVersion to be " + needed + " for an ML-DSA key", Seen: quote(lowest),
			Fix: setTo(needed, "tlsMinVersion"), Uncertain: c.TLSMinVersion == "",
		})
	}
}
