package fakekubelet

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// Configz is the kubelet's HTTPS port. Its certificate is self-signed, and on the kubelet's disk.
type Configz struct {
	Port int
	// Policy is the topology policy. While Refuse is set, the answer is 403.
	Policy atomic.Value
	Refuse atomic.Bool
}

// Config returns a kubelet configuration, in JSON, with both managers on.
func Config(policy string) string {
	return fmt.Sprintf(`{"cpuManagerPolicy": "static", "memoryManagerPolicy": "Static", "reservedSystemCPUs": "0-1",
		"cpuManagerReconcilePeriod": "1s", "topologyManagerPolicy": %q, "topologyManagerScope": "container"}`, policy)
}

// ServeConfigz serves /configz on the loopback address until the test ends.
func (k *Kubelet) ServeConfigz() *Configz {
	c := &Configz{}
	c.Policy.Store("single-numa-node")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.Refuse.Load() || r.URL.Path != "/configz" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"kubeletconfig": %s}`, Config(c.Policy.Load().(string)))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	k.tb.Cleanup(server.Close)
	k.Write("pki/kubelet.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	c.Port = server.Listener.Addr().(*net.TCPAddr).Port
	return c
}
