package rig

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/numascout/numascout/test/fixture"
)

// Token is what the agent authenticates with.
const Token = "token-of-the-agent"

// Proxy stands between one agent and the API server. It counts requests and injects faults.
type Proxy struct {
	Kubeconfig string
	// Sent and Received count bytes of bodies, as the agent sees them.
	Sent, Received atomic.Int64
	// Dials counts connections, also those that are dropped.
	Dials atomic.Int64

	server *httptest.Server
	down   atomic.Bool

	mu        sync.Mutex
	requests  []Request
	intercept func(Request, http.ResponseWriter) bool
}

// Request is one request of the agent's.
type Request struct {
	Time         time.Time
	Method, Path string
	Watch        bool
	Query        url.Values
	// Impersonates is the user as whom the request is made, if any.
	Impersonates string
}

// Writes reports whether the request changes a resource whose name contains the word.
func (r Request) Writes(resource string) bool {
	return r.Method != http.MethodGet && strings.Contains(r.Path, resource)
}

func newProxy(tb testing.TB, admin *rest.Config) *Proxy {
	tb.Helper()
	target, err := url.Parse(admin.Host)
	fixture.Must(tb, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval = -1
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(admin)
	fixture.Must(tb, err)

	p := &Proxy{Kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig")}
	forward.ModifyResponse = func(response *http.Response) error {
		response.Body = countingBody{response.Body, &p.Received}
		return nil
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{
			Time:         time.Now(),
			Method:       r.Method,
			Path:         r.URL.Path,
			Watch:        r.URL.Query().Get("watch") == "true",
			Query:        r.URL.Query(),
			Impersonates: r.Header.Get("Impersonate-User"),
		}
		p.Sent.Add(max(r.ContentLength, 0))
		p.mu.Lock()
		p.requests = append(p.requests, request)
		intercept := p.intercept
		p.mu.Unlock()
		r.Header.Del("Authorization")
		if intercept == nil || !intercept(request, w) {
			forward.ServeHTTP(w, r)
		}
	}))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = forward.ErrorLog
	p.server.Listener = gate{p.server.Listener, p}
	p.server.StartTLS()
	tb.Cleanup(func() {
		p.Down()
		p.server.Close()
	})

	config := clientcmdapi.NewConfig()
	config.Clusters["rig"] = &clientcmdapi.Cluster{
		Server: p.server.URL,
		CertificateAuthorityData: pem.EncodeToMemory(
			&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw},
		),
	}
	config.AuthInfos["rig"] = &clientcmdapi.AuthInfo{Token: Token}
	config.Contexts["rig"], config.CurrentContext = &clientcmdapi.Context{Cluster: "rig", AuthInfo: "rig"}, "rig"
	fixture.Must(tb, clientcmd.WriteToFile(*config, p.Kubeconfig))
	return p
}

// Down drops every connection, and each new one, until Up.
func (p *Proxy) Down() {
	p.down.Store(true)
	p.server.CloseClientConnections()
}

// Up ends an outage.
func (p *Proxy) Up() { p.down.Store(false) }

// Intercept shows each request to a function, which reports whether it has answered it. Nil ends that.
func (p *Proxy) Intercept(intercept func(Request, http.ResponseWriter) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Refuse answers with a Status of that code, and returns true.
func Refuse(w http.ResponseWriter, code int) bool {
	status := apierrors.NewGenericServerResponse(code, "patch", schema.GroupResource{}, "", "refused by the test", 0, false).
		Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status)
	return true
}

// Requests returns those so far that match.
func (p *Proxy) Requests(match func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !match(r) })
}

// Writes counts the requests so far that change a resource whose name contains the word.
func (p *Proxy) Writes(resource string) int {
	return len(p.Requests(func(r Request) bool { return r.Writes(resource) }))
}

// gate keeps the port during an outage, so that no other test can take it.
type gate struct {
	net.Listener
	proxy *Proxy
}

func (g gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		g.proxy.Dials.Add(1)
		if err != nil || !g.proxy.down.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}

type countingBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b countingBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	b.count.Add(int64(n))
	return n, err
}
