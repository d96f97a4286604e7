package plugin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// create applies objects that are given as YAML.
func (s server) create(t *testing.T, manifest string) {
	kubectl := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"),
		"create", "-f", "-", "--kubeconfig", s.Kubeconfig, "--cache-dir", t.TempDir())
	kubectl.Stdin = strings.NewReader(manifest)
	_, err := fixture.Output(kubectl)
	fixture.Must(t, err)
}

// injectSidecars registers a webhook that does to the pods of the namespace mesh what a service mesh does.
func (s server) injectSidecars(t *testing.T) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || !*review.Request.DryRun {
			t.Errorf("the plugin made a request that is no dry run (%v)", err)
			return
		}
		const sidecar = `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}},
			{"op": "add", "path": "/spec/schedulerName", "value": "numascout"}]`
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(sidecar), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
	}))
	t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	s.create(t, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: mesh},
  webhooks: [{name: mesh.example.test, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30,
    clientConfig: {url: %q, caBundle: %s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: mesh}},
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`,
		webhook.URL, base64.StdEncoding.EncodeToString(authority)))
}

func TestTheAPIServerCompletesThePods(t *testing.T) {
	started := apiserver.StartVersion(t, "1.34", "enable-admission-plugins=ExtendedResourceToleration")
	s := server{started, kubernetes.NewForConfigOrDie(started.Config)}
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	for _, h := range []*synthetic.Host{exampleHost(1), exampleHost(2).Devices("example.test/gpu", "1")} {
		fixture.Must(t, s.store(t.Context(), h))
	}
	const taint = `{"spec": {"taints": [{"key": "example.test/gpu", "effect": "NoSchedule"}]}}`
	_, err := s.client.CoreV1().Nodes().Patch(t.Context(), "node-2", types.MergePatchType, []byte(taint), metav1.PatchOptions{})
	fixture.Must(t, err)
	s.create(t, `{apiVersion: v1, kind: Namespace, metadata: {name: mesh}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	s.injectSidecars(t)
	s.grant(t, "viewer", "")

	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {%s
  containers: [{name: app, image: app, resources: {limits: {cpu: 3, memory: 64Mi%s}}}]}}}}`
	plain := fmt.Sprintf(deployment, "", "")
	fit := func(manifest, flags string) result {
		return s.numa(t, "fit "+flags+" -f", textFile(t, manifest))
	}
	// The API server learns of a webhook a moment after it is registered.
	fixture.Must(
		t,
		wait.PollUntilContextTimeout(t.Context(), time.Second/10, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
			return strings.Contains(fit(plain, "-n mesh").out, "proxy"), nil
		}),
	)
	const modelled = "is not counted"
	if r := fit(plain, "-n mesh"); r.errOut != "" || strings.Contains(r.out, "schedulerName") {
		t.Errorf("the pods were completed, and get our scheduler, but it says:\n%s%s", r.out, r.errOut)
	}
	fit(plain, "-n mesh").expect(t, 0, "Admit 4: node-1", `Not pinned: the pod is not Guaranteed, as container "proxy"`)
	fit(plain, "-n mesh --dry-run=client").expect(t, 0, "Admit 3: node-1")
	fit(plain, "-n mesh --as viewer").expect(t, 0, "Admit 3: node-1", modelled, "you may not create pods in mesh")
	fit(plain, "-n mesh --as viewer --dry-run=server").expect(t, 2, "you may not create pods")
	fit(plain, "-n strict").expect(t, 1, "Does not fit", "violates PodSecurity")
	fit(plain, "-n absent").expect(t, 0, modelled, "does not exist yet")

	gpu := strings.Replace(fmt.Sprintf(deployment, "", ", example.test/gpu: 1"), "replicas: 2", "replicas: 1", 1)
	fit(gpu, "").expect(t, 0, "Admit 1: node-2")
	fit(gpu, "--dry-run=client").expect(t, 1, "Not known to fit", "Unknown: node-2")

	urgent := fmt.Sprintf(deployment, "priorityClassName: urgent,", "")
	fit(urgent, "").expect(t, 1, "Does not fit", "no PriorityClass with name urgent")
	fit(urgent+"\n---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 9}", "").
		expect(t, 0, "the PriorityClass urgent of the manifest is not applied yet")
	fit(fmt.Sprintf(statefulSetWithAClaim, 1), "").expect(t, 1, "Does not fit", "image: Required value")
	fit(
		strings.Replace(
			fmt.Sprintf(statefulSetWithAClaim, 1),
			"name: db, res",
			"name: db, image: db, volumeMounts: [{name: data, mountPath: /d}], res",
			1,
		)+
			storageClass(
				"provisioner: rancher.io/local-path",
			),
		"--dry-run=server",
	).expect(t, 0, "Fits")

	pods, err := s.client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	fixture.Must(t, err)
	fixture.Expect(t, "pods afterwards, which are the agents'", 2, len(pods.Items))
}
