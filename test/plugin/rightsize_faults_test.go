package plugin

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/prometheus"
)

// queriesPerRun is what rightsize asks of a Prometheus that refuses nothing.
const queriesPerRun = 13

func proxyTo(tb testing.TB, address string) *httputil.ReverseProxy {
	target, err := url.Parse(address)
	fixture.Must(tb, err)
	return httputil.NewSingleHostReverseProxy(target)
}

func serveHandler(tb testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

// counted returns an address at which a server's requests are counted.
func counted(tb testing.TB, address string) (string, *atomic.Int64) {
	proxy, count := proxyTo(tb, address), new(atomic.Int64)
	return serveHandler(tb, func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		proxy.ServeHTTP(w, r)
	}), count
}

// manyPods returns a cluster with one bare pod on each node, and their series.
func manyPods(tb testing.TB, count int) (*sized, string) {
	c := newSized(tb)
	c.hosts = nil
	var usages []usage
	for i := range count {
		name := fmt.Sprintf("%s-%d", strings.Repeat("long", 10), i)
		h := oneThreadLab(fmt.Sprint("node-", i)).Hold(name, "4-7", 512*mi, "1")
		c.own("Pod", name, h.Pods[0])
		c.hosts = append(c.hosts, h)
		usages = append(usages, usage{pod: name, from: history, cpus: constant(1), mib: constant(200)})
	}
	return c, openMetrics(time.Now(), 2*time.Minute, usages) + "# EOF\n"
}

func TestRightsizeSplitsQueriesThatLoadTooManySamples(t *testing.T) {
	c, series := manyPods(t, 40)
	start := func(maxSamples string) (string, *atomic.Int64) {
		options := prometheus.Options{Series: series, Flags: []string{"--query.max-samples", maxSamples}}
		return counted(t, prometheus.Start(t, options).URL)
	}
	// Each series has 360 steps, and Prometheus holds two copies.
	for maxSamples, queries := range map[string]int64{
		"100000": queriesPerRun,
		"12000":  1 + 4*queriesPerRun,
		"5000":   2 + 16*queriesPerRun,
	} {
		address, count := start(maxSamples)
		fixture.Expect(t, "the CPUs freed", 80, c.answer("--prometheus "+address).Total.ExclusiveCPUs)
		fixture.Expect(t, "the queries under a limit of "+maxSamples, queries, count.Load())
	}
	address, _ := start("100")
	c.rightsize("--prometheus "+address).expect(t, 2, "too many samples", "a shorter --window")
}

func TestRightsizeWithAFaultyPrometheus(t *testing.T) {
	c, series := manyPods(t, 1)
	server := prometheus.Start(t, prometheus.Options{Series: series})
	ask := func(address string, more ...string) result { return c.rightsize("--prometheus "+address, more...) }
	ask(server.URL+"/").expect(t, 0, "frees 2 exclusive CPUs")
	ask(server.URL+"/api/v1").expect(t, 2, "no query API there (404 Not Found)")

	t.Run("credentials", func(t *testing.T) { checkCredentials(t, c, server.URL) })
	t.Run("slow", func(t *testing.T) {
		hanging := serveHandler(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client has left
			<-r.Context().Done()
		})
		ask(hanging, "--prometheus-timeout", "50ms").expect(t, 2, "too slow, with no answer in 50ms")
		hurried := prometheus.Start(t, prometheus.Options{Series: series, Flags: []string{"--query.timeout", "0s"}})
		ask(hurried.URL).expect(t, 2, "too slow", "timed out")
	})
	t.Run("partial", func(t *testing.T) {
		store := serveHandler(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "store is down", http.StatusBadGateway)
		})
		config := fmt.Sprintf("remote_read: [{url: %q, read_recent: true}]", store)
		partial := prometheus.Start(t, prometheus.Options{Series: series, Config: config})
		ask(partial.URL).expect(t, 2, "its answer is partial", "store is down")
	})
	t.Run("marked partial", func(t *testing.T) {
		// A cluster of VictoriaMetrics adds this field, and no warning.
		proxy := proxyTo(t, server.URL)
		proxy.ModifyResponse = func(response *http.Response) error {
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			response.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), "{", `{"isPartial":true,`, 1)))
			response.Header.Del("Content-Length")
			return err
		}
		marking := serveHandler(t, func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Accept-Encoding")
			proxy.ServeHTTP(w, r)
		})
		ask(marking).expect(t, 2, "its answer is partial")
	})
	t.Run("tenant", func(t *testing.T) {
		proxy := proxyTo(t, server.URL)
		gateway := serveHandler(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Scope-OrgID") != "a,b=c" || r.Header.Get("X-Other") != "d" {
				http.Error(w, "no org id", http.StatusUnauthorized)
				return
			}
			proxy.ServeHTTP(w, r)
		})
		ask(gateway).expect(t, 2, "it wants a tenant", "--prometheus-header X-Scope-OrgID=")
		ask(gateway, "--prometheus-header", "X-Scope-OrgID=a,b=c", "--prometheus-header", "x-other=d").
			expect(t, 0, "frees 2 exclusive CPUs")
	})
	t.Run("other servers' limits", func(t *testing.T) {
		proxy := proxyTo(t, server.URL)
		for _, limit := range []string{"err-mimir-max-chunks-per-query", "-search.maxSamplesPerQuery=1000000000"} {
			var requests atomic.Int64
			limited := serveHandler(t, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 1 {
					proxy.ServeHTTP(w, r)
					return
				}
				http.Error(w, fmt.Sprintf(`{"status":"error","error":%q}`, limit), http.StatusUnprocessableEntity)
			})
			ask(limited).expect(t, 0, "frees 2 exclusive CPUs")
			fixture.Expect(t, "the queries after "+limit, 1+4*queriesPerRun, requests.Load())
		}
	})
	t.Run("something else", func(t *testing.T) {
		page := serveHandler(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
		ask(page).expect(t, 2, "not that of Prometheus' API")
		null := serveHandler(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[null]}}`)
		})
		ask(null).expect(t, 2, "not that of Prometheus' API")
		endless := serveHandler(t, func(w http.ResponseWriter, _ *http.Request) {
			spaces := []byte(strings.Repeat(" ", 1<<20))
			for err := error(nil); err == nil; {
				_, err = w.Write(spaces)
			}
		})
		ask(endless).expect(t, 2, "a single value is over the limit of 1 MiB")
	})
	server.Stop()
	ask(server.URL).expect(t, 2, "asking Prometheus at "+server.URL, "cannot be reached", "connection refused")
}

func checkCredentials(t *testing.T, c *sized, address string) {
	proxy := proxyTo(t, address)
	elsewhere, reached := counted(t, address)
	guard := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case r.Header.Get("Authorization") == "Bearer sesame" || user == "me" && password == "sesame":
			proxy.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer guard.Close()
	ca, token := t.TempDir()+"/ca", t.TempDir()+"/token"
	fixture.Write(t, ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: guard.Certificate().Raw}))
	fixture.Write(t, token, []byte("\ufeffsesame\r\n"))
	trusting := "--prometheus-ca-file " + ca + " --prometheus "

	c.rightsize("--prometheus "+guard.URL).expect(t, 2, "unknown authority", "--prometheus-ca-file")
	c.rightsize(trusting+guard.URL).expect(t, 2, "wants credentials (401 Unauthorized)", "--prometheus-token-file")
	// kubectl's own flag is for the cluster.
	c.rightsize(trusting+guard.URL+" --token sesame").expect(t, 2, "wants credentials")
	c.expectSizes(trusting+guard.URL+" --prometheus-token-file "+token, rightsize.Resize, 2000, 240)
	for password, status := range map[string]int{"sesame": 0, "sesame2": 2} {
		r := c.rightsize(trusting + strings.Replace(guard.URL, "//", "//me:"+password+"@", 1) + " -o json")
		if r.status != status || strings.Contains(r.out+r.errOut, password) {
			t.Errorf("with the password %s: %+v", password, r)
		}
	}
	c.rightsize(trusting+guard.URL+"/moved --prometheus-token-file "+token).expect(t, 2, "it redirects")
	fixture.Expect(t, "the requests that followed a redirect", 0, reached.Load())
}
