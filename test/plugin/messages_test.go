package plugin

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// The tests here are of errors and next steps: each gives the cause, and what to do about it.

func TestAMistakenCommandLineGetsTheRightOne(t *testing.T) {
	dir := t.TempDir()
	for line, want := range map[string]string{
		"top nodes":                        `top does not take the argument "nodes": choose nodes with -l`,
		"top --numa true":                  "join it to its flag",
		"describe":                         "describe needs an argument: name one node",
		"describe deploy":                  "a workload like deploy/NAME",
		"place web.yaml":                   "give the manifest with -f",
		"snapshot monday.json":             "name the file with -o",
		"can-drain":                        "can-drain needs an argument: name a node",
		"can-drain nope":                   `there is no node "nope": kubectl numa top lists the nodes`,
		"can-drain zone=nope":              "kubectl numa top --by zone lists the values",
		"why node/node-1":                  "kubectl numa describe node-1",
		"why rollout/web":                  "found no pod of rollout/web in namespace default: check the kind",
		"why deploy/web -n shop":           "found no pod of deployment/web in namespace shop: try -n default",
		"fit -f " + dir:                    "is a directory: name each file in it",
		"fit -f https://x.test/a.yaml":     "is a URL: download it",
		"snapshot -o " + dir + "/a/b.json": "no file can be created in " + dir + "/a: no such file",
	} {
		numa(t, line+" --from FLEET").expect(t, 2, want)
	}
	numa(t, "can-drain node/node-3 --from FLEET").expect(t, 0, "node-3 can be drained")
	numa(t, "findings -n no-such --from FLEET").expect(t, 0, "there is no pod in namespace no-such")
	numa(t, "findings -n default --from FLEET").lacks(t, "there is no pod")
}

func TestAFailedRequestNamesTheServerAndTheNextStep(t *testing.T) {
	failWith := func(err *apierrors.StatusError) []string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) { writeError(w, err) })
	}
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	kubeconfigOf := func(server, user string) []string {
		const text = `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {%s}}]}`
		path := filepath.Join(t.TempDir(), "kubeconfig")
		fixture.Write(t, path, fmt.Appendf(nil, text, server, user))
		return []string{"--kubeconfig", path}
	}
	const missingLogin = "exec: {apiVersion: client.authentication.k8s.io/v1, command: no-such-login, interactiveMode: Never}"
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	stopped := httptest.NewServer(http.NotFoundHandler())
	stopped.Close()
	for want, flags := range map[string][]string{
		"does not accept your credentials: log in again": failWith(apierrors.NewUnauthorized("expired")),
		"is overloaded or restarting":                    failWith(apierrors.NewServiceUnavailable("busy")),
		"check the kubeconfig's server and certificate":  kubeconfigOf(untrusted.URL, "token: t"),
		"cannot log in to the API server":                kubeconfigOf(untrusted.URL, missingLogin),
		"gave no answer in time":                         append(hung, "--request-timeout", "10ms"),
		"connection refused): check --context":           kubeconfigOf(stopped.URL, ""),
	} {
		for _, line := range []string{"top", "pods", "why web", "fit deploy/web"} {
			r := numa(t, line, flags...)
			r.expect(t, 2, "the API server at http", want)
			r.lacks(t, "limit=")
		}
	}
}

func TestTheCommandOfANextStepIsNeverWrapped(t *testing.T) {
	h := exampleHost(1).Hold("db", "4", mi, "1")
	h.Pods[0].Status.Conditions[0].Status = "False"
	for want, r := range map[string]result{
		"kubectl numa try-config": numa(t, "top --from", fixture.Path("examples", "unpinned.json")),
		"kubectl get pods -A -l app.kubernetes.io/name=numascout --field-selector spec.nodeName=node-1": onHost(t, h, "describe pod/db"),
	} {
		if !strings.Contains(r.out, " "+want+"\n") {
			t.Errorf("want %q on one line in:\n%s", want, r.out)
		}
	}
}

func TestOnlyAPodWithSomeExclusiveCPUsIsPartlyInTheSharedPool(t *testing.T) {
	h := synthetic.Lab("n0")
	fraction := synthetic.App("helper", "cpu=500m memory=64Mi")
	onHost(t, h, "fit -f "+jsonFile(t, pending("p", fraction))).expect(t, 0, `CPUs are not pinned: container "helper"`)
	onHost(t, h, "fit -f "+jsonFile(t, pending("p", synthetic.App("app", "cpu=2 memory=64Mi"), fraction))).
		expect(t, 0, `Partly in the shared pool: container "helper"`)
}
