package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func (s server) tryKubectl(tb testing.TB, input string, args ...string) (string, error) {
	program := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl")
	command := exec.CommandContext(context.WithoutCancel(tb.Context()), program,
		append(args, "--kubeconfig", s.Kubeconfig, "--cache-dir", tb.TempDir())...)
	command.Stdin = strings.NewReader(input)
	return fixture.Output(command)
}

func (s server) kubectl(tb testing.TB, input string, args ...string) string {
	tb.Helper()
	out, err := s.tryKubectl(tb, input, args...)
	fixture.Must(tb, err)
	return out
}

// serveKind has the API server keep objects of another project's kind as they are given.
func (s server) serveKind(t *testing.T, group, version, kind, plural string) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
		versions: [{name: %[2]s, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	s.InstallCRD(t, jsonFile(t, fromYAML(t, fmt.Sprintf(crd, group, version, kind, plural))))
}

func checkRightsizeOnAServer(t *testing.T, from string) {
	c := newSized(t, oneThreadLab("node-1"), oneThreadLab("node-2"))
	c.pin("Deployment", "web", "bbbbb", "4-7")
	c.pin("StatefulSet", "db", "0", "8-11")
	c.pin("StatefulSet", "db", "1", "12-15")
	c.edit("web", func(spec *corev1.PodSpec) {
		spec.Containers[0].Env = []corev1.EnvVar{{Name: "KEPT", Value: "yes"}}
		spec.InitContainers = synthetic.Pod(synthetic.App("sidecar", "cpu=1500m memory=128Mi")).Spec.InitContainers
	})
	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	saved := c.rightsize("-o patch" + from)
	for _, h := range c.hosts {
		fixture.Must(t, s.store(t.Context(), h))
	}
	s.kubectl(t, "", "create", "-f", jsonFile(t, c.controllers["web"], c.controllers["db"]))
	s.grant(t, "viewer", "")
	s.grant(t, "no-vpas", "verticalpodautoscalers")

	if live := s.numa(t, "rightsize -A -o patch --as viewer"+from); live != saved || live.status != 0 {
		t.Errorf("the cluster says\n%+v\nand its objects in a file\n%+v", live, saved)
	}
	t.Run("the sources in turn", func(t *testing.T) {
		s.numa(t, "rightsize deploy/web --as viewer").expect(t, 1, "the cluster has no metrics API")
		s.serveKind(t, "metrics.k8s.io", "v1beta1", "PodMetrics", "pods")
		s.kubectl(
			t,
			string(fromYAML(t, fmt.Sprintf(sampleText, c.hosts[0].Pods[0].Name, "1", "100Mi"))),
			"create",
			"--raw",
			"/apis/metrics.k8s.io/v1beta1/namespaces/default/pods",
			"-f",
			"-",
		)
		s.numa(t, "rightsize deploy/web --as viewer").expect(t, 1, "a single sample of 1 pod")

		// A kind that the cluster lacks needs no rights.
		s.numa(t, "rightsize deploy/web --as no-vpas"+from).expect(t, 0, "frees 2 exclusive CPUs")
		s.serveKind(t, "autoscaling.k8s.io", "v1", "VerticalPodAutoscaler", "verticalpodautoscalers")
		s.numa(t, "rightsize deploy/web --as no-vpas"+from).expect(t, 1, "VerticalPodAutoscalers may not be listed")
		s.kubectl(
			t,
			string(fromYAML(t, fmt.Sprintf(vpaText, "web", "", recommendation(48*time.Hour, "cpu: 2300m", "")))),
			"create",
			"-f",
			"-",
		)
		s.numa(t, "rightsize deploy/web --as viewer").expect(t, 0, "From the VerticalPodAutoscaler vpa", "4 2.3 3")
	})
	t.Run("a Service", func(t *testing.T) { s.checkPrometheusService(t, strings.Fields(from)[1]) })
	t.Run("profiles under the upstream CRD", func(t *testing.T) { s.checkPrintedProfiles(t, from) })
	t.Run("kubectl patch", func(t *testing.T) {
		patch := s.numa(t, "rightsize deploy/web -o patch"+from).out
		if _, err := s.tryKubectl(t, "", "patch", "sts/db", "-p", patch); err == nil {
			t.Error("the patch of one workload is accepted for another")
		}
		var web appsv1.Deployment
		fixture.Must(
			t,
			json.Unmarshal([]byte(s.kubectl(t, "", "patch", "deploy/web", "-p", patch, "-o", "json")), &web),
		)
		spec := web.Spec.Template.Spec
		fixture.Expect(t, "the app", synthetic.App("", "cpu=2 memory=240Mi").Resources, spec.Containers[0].Resources)
		fixture.Expect(
			t,
			"the sidecar",
			synthetic.App("", "cpu=1010m memory=32Mi").Resources,
			spec.InitContainers[0].Resources,
		)
		fixture.Expect(t, "the environment", c.hosts[0].Pods[0].Spec.Containers[0].Env, spec.Containers[0].Env)
		patch = s.numa(t, "rightsize sts/db -o patch"+from).out
		s.kubectl(t, "", "patch", "sts/db", "-p", patch)

		// The manual's two other ways: the template's part for a running pod, and a bare pod's manifest.
		var parts struct {
			Spec struct{ Template json.RawMessage }
		}
		fixture.Must(t, json.Unmarshal([]byte(patch), &parts))
		const cpu = "-o=jsonpath={.spec.containers[0].resources.limits.cpu}"
		resized := s.kubectl(t, "", "patch", "pod/db-0", "--subresource=resize", "-p", string(parts.Spec.Template), cpu)
		fixture.Expect(t, "the CPUs of the running pod", "1", resized)
		bare := newSized(t)
		manifest := jsonFile(t, bare.pin("Pod", "solo", "", "4-7"))
		patch = bare.rightsize("-o patch" + from).out
		fixture.Expect(
			t,
			"the manifest's CPUs",
			"1",
			s.kubectl(t, "", "patch", "--local", "-f", manifest, "-p", patch, cpu),
		)
	})
}

// checkPrometheusService stands in for the proxy itself, since the API server does not proxy to loopback addresses.
func (s server) checkPrometheusService(t *testing.T, address string) {
	const viaService = "rightsize deploy/web --prometheus-service monitoring/prometheus:9090"
	s.numa(t, viaService+" --as viewer").
		expect(t, 2, "get on services/proxy named prometheus:9090 in namespace monitoring")
	s.numa(t, viaService).expect(t, 2, "404 Not Found", `"prometheus" not found`)
	s.numa(t, "rightsize --prometheus-service monitoring/../secrets").expect(t, 2, "write NAMESPACE/NAME:PORT")
	// With the Role that the manual gives, the request gets as far as the Service.
	for _, line := range []string{
		"create namespace monitoring",
		"create role prometheus-reader -n monitoring --verb get --resource services/proxy " +
			"--resource-name prometheus:9090",
		"create rolebinding prometheus-readers -n monitoring --role prometheus-reader --user viewer",
	} {
		s.kubectl(t, "", strings.Fields(line)...)
	}
	fixture.Eventually(t, "the Role", func() error {
		if r := s.numa(t, viaService+" --as viewer"); !strings.Contains(r.errOut, `"prometheus" not found`) {
			return fmt.Errorf("it says %s", r.errOut)
		}
		return nil
	})

	toCluster := proxyTo(t, s.Config.Host)
	transport, err := rest.TransportFor(s.Config)
	fixture.Must(t, err)
	toCluster.Transport = transport
	const prefix = "/api/v1/namespaces/monitoring/services/prometheus:9090/proxy"
	routes := http.NewServeMux()
	routes.Handle("GET "+prefix+"/", http.StripPrefix(prefix, proxyTo(t, address)))
	routes.Handle("/", toCluster)
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer cluster-token" || r.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		r.Header.Del("Authorization")
		routes.ServeHTTP(w, r)
	}))
	defer front.Close()
	kubeconfig := jsonFile(t, fromYAML(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: cluster-token}}],
		clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]}`, front.URL)))
	numa(
		t,
		viaService,
		"--kubeconfig",
		kubeconfig,
	).expect(t, 0, "the Service monitoring/prometheus:9090", "frees 2 exclusive CPUs")

	direct := proxyTo(t, address)
	watched := serveHandler(t, func(w http.ResponseWriter, r *http.Request) {
		for name := range r.Header {
			if name == "Authorization" || strings.HasPrefix(name, "Impersonate") {
				t.Errorf("Prometheus was sent the header %s", name)
			}
		}
		direct.ServeHTTP(w, r)
	})
	numa(
		t,
		"rightsize --as viewer --prometheus "+watched,
		"--kubeconfig",
		kubeconfig,
	).expect(t, 0, "frees 2 exclusive CPUs")
}

func (s server) checkPrintedProfiles(t *testing.T, from string) {
	s.InstallCRD(t, fixture.Corpus(t, "upstream-crds", "spd.yaml"))
	const spec = `baselinePercent: 10,
		systemIndicator: [{name: cpi, indicators: [{indicatorLevel: UpperBound, value: 1.4}]}],
		extendedIndicator: [{name: extra, indicators: {a: 1}}]`
	s.kubectl(t, string(fromYAML(t, fmt.Sprintf(spdText, "StatefulSet", "db", spec, ""))), "apply", "-f", "-")
	before := s.kubectl(t, "", "get", "spd/profile", "-o", "jsonpath={.spec}")

	r := s.numa(t, "rightsize -o spd --as viewer"+from)
	r.expect(t, 0)
	s.kubectl(t, r.out, "apply", "--validate=strict", "-f", "-")
	s.kubectl(t, r.out, "apply", "--validate=strict", "--server-side", "--subresource", "status", "-f", "-")
	fixture.Expect(t, "the stored spec", before, s.kubectl(t, "", "get", "spd/profile", "-o", "jsonpath={.spec}"))
	for document := range strings.SplitSeq(r.out, "---\n") {
		var printed, stored rightsize.Profile
		fixture.Must(t, yaml.UnmarshalStrict([]byte(document), &printed))
		fixture.Must(
			t,
			json.Unmarshal([]byte(s.kubectl(t, "", "get", "spd", printed.Metadata.Name, "-o", "json")), &stored),
		)
		fixture.Expect(t, "the stored status", printed.Status, stored.Status)
		fixture.Expect(t, "the stored target", printed.Spec.TargetRef, stored.Spec.TargetRef)
	}
	const memory = `jsonpath={range .status.aggMetrics[*]}{.aggregator}={.items[0].containers[0].usage.memory} {end}`
	fixture.Expect(
		t,
		"the memory of the three pods that ran",
		"avg=200Mi max=200Mi sum=600Mi ",
		s.kubectl(t, "", "get", "spd/profile", "-o", memory),
	)
	s.numa(t, "rightsize sts/db --as viewer"+from).expect(t, 0, "stay as they are: db-0", `"cpi" has no value`)
	s.kubectl(
		t,
		s.numa(t, "rightsize deploy/web -o spd").out,
		"apply",
		"--server-side",
		"--subresource",
		"status",
		"-f",
		"-",
	)
}
