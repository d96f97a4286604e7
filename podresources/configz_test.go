package podresources

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// issue returns a certificate for the name, self-signed if there is no issuer.
func issue(t *testing.T, issuer *tls.Certificate, name string, lifetime time.Duration) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fixture.Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(
			1,
		),
		DNSNames:              []string{name},
		NotBefore:             time.Now().Add(-2 * time.Hour),
		NotAfter:              time.Now().Add(lifetime),
		IsCA:                  issuer == nil,
		BasicConstraintsValid: true,
	}
	template.Subject.CommonName = name
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	fixture.Must(t, err)
	leaf, err := x509.ParseCertificate(der)
	fixture.Must(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func asPEM(certificate *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})
}

func serveTLS(t *testing.T, certificate *tls.Certificate, handler http.HandlerFunc) *Node {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = &tls.Config{
		Certificates: []tls.Certificate{*certificate},
	}, log.New(
		io.Discard,
		"",
		0,
	)
	server.StartTLS()
	t.Cleanup(server.Close)
	return &Node{
		IPs:       []string{"127.0.0.1"},
		Hostnames: []string{"node-4"},
		Port:      server.Listener.Addr().(*net.TCPAddr).Port,
	}
}

func TestTheTokenGoesOnlyToAVerifiedKubelet(t *testing.T) {
	ca := issue(t, nil, "cluster", time.Hour)
	expired, selfSigned := issue(t, nil, "another-name", -time.Hour), issue(t, nil, "node-4", time.Hour)
	withCA := rest.TLSClientConfig{CAData: asPEM(ca)}
	for name, c := range map[string]struct {
		served, onDisk *tls.Certificate
		cluster        rest.TLSClientConfig
		trusted        bool
	}{
		"on disk, expired and misnamed":    {expired, expired, withCA, true},
		"the CA's, for this node":          {issue(t, ca, "node-4", time.Hour), nil, withCA, true},
		"the CA's, for another node":       {issue(t, ca, "node-5", time.Hour), nil, withCA, false},
		"the CA's, expired":                {issue(t, ca, "node-4", -time.Hour), nil, withCA, false},
		"not the one on disk":              {selfSigned, expired, withCA, false},
		"signed by the one on disk":        {issue(t, selfSigned, "node-4", time.Hour), selfSigned, withCA, false},
		"a kubeconfig that checks nothing": {selfSigned, nil, rest.TLSClientConfig{Insecure: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var gotToken atomic.Bool
			node := serveTLS(t, c.served, func(w http.ResponseWriter, r *http.Request) {
				gotToken.Store(r.Header.Get("Authorization") == "Bearer token")
				_, _ = w.Write(fixture.Read(t, fixture.Recording("qos", "1-empty", "configz.json")))
			})
			paths := Paths{Root: t.TempDir()}.WithDefaults()
			if c.onDisk != nil {
				fixture.Write(t, filepath.Join(paths.Root, "pki", "kubelet.crt"), asPEM(c.onDisk))
			}
			got := ReadConfig(t.Context(), paths, &rest.Config{BearerToken: "token", TLSClientConfig: c.cluster}, node)
			fixture.Expect(t, "the token was sent", c.trusted, gotToken.Load())
			fixture.Expect(t, "the sysctls are known", c.trusted, got.Config.AllowedUnsafeSysctls != nil)
			fixture.Expect(t, "the policy is known", c.trusted, got.Config.Policy == kubelet.PolicySingleNUMANode)
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	ca := issue(t, nil, "cluster", time.Hour)
	var requests atomic.Int64
	node := serveTLS(t, issue(t, ca, "node-4", time.Hour), func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	ReadConfig(
		t.Context(),
		Paths{Root: t.TempDir()}.WithDefaults(),
		&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: asPEM(ca)}},
		node,
	)
	fixture.Expect(t, "requests", 1, requests.Load())
}
