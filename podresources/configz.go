package podresources

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
)

const (
	configzTimeout  = 5 * time.Second
	maxConfigzBytes = 1 << 20
)

var (
	errUntrusted = errors.New(
		"the kubelet's certificate is neither the one on this node's disk " +
			"nor signed by the cluster's CA for this node; " +
			"set --kubelet-root, or turn on serverTLSBootstrap",
	)
	errRefused = errors.New("the kubelet refuses it: grant get on nodes/configz, which kubelets honour from 1.33 on")
	// These two are usual while the kubelet starts, or cannot reach the API server.
	errUnauthenticated = errors.New("the kubelet cannot check our token; turn on its webhook authentication")
	errUnreachable     = errors.New(
		"the kubelet's port does not answer; check that no network policy or firewall blocks it",
	)
)

// fetchConfigz asks the kubelet at one of its Node's own addresses. Our credentials are sent only
// once its certificate is verified, and never through a proxy or after a redirect.
func fetchConfigz(
	ctx context.Context,
	cluster *rest.Config,
	node Node,
	onDisk []*x509.Certificate,
) (*configFile, error) {
	if len(node.IPs) == 0 || node.Port == 0 {
		return nil, errors.New("the Node has no address or kubelet port yet")
	}
	client, err := kubeletClient(cluster, node, onDisk)
	if err != nil {
		return nil, err
	}
	for _, ip := range node.IPs {
		var file *configFile
		file, err = getConfigz(ctx, client, "https://"+net.JoinHostPort(ip, strconv.Itoa(node.Port))+"/configz")
		if !errors.Is(err, errUnreachable) {
			return file, err
		}
	}
	return nil, err
}

func getConfigz(ctx context.Context, client *http.Client, url string) (*configFile, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if errors.Is(err, errUntrusted) {
		return nil, errUntrusted
	} else if err != nil {
		return nil, errUnreachable
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return nil, errUnauthenticated
	case code == http.StatusForbidden:
		return nil, errRefused
	case code >= http.StatusInternalServerError: // as when it cannot reach the API server to check us
		return nil, errUnreachable
	case code != http.StatusOK:
		return nil, fmt.Errorf("the kubelet answers with status %d; is enableDebuggingHandlers off?", code)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxConfigzBytes))
	if err != nil {
		return nil, errUnreachable
	}
	return parseConfigz(data)
}

func kubeletClient(cluster *rest.Config, node Node, onDisk []*x509.Certificate) (*http.Client, error) {
	config, err := rest.TLSConfigFor(cluster)
	if err != nil {
		return nil, err
	}
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	clusterCA := config.RootCAs
	config.ServerName = ""
	config.NextProtos = nil
	config.InsecureSkipVerify = true // replaced by VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return verifyKubelet(state.PeerCertificates, onDisk, clusterCA, slices.Concat(node.IPs, node.Hostnames))
	}
	transport, err := rest.HTTPWrappersForConfig(
		cluster,
		&http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
	)
	return &http.Client{
		Transport: transport, Timeout: configzTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, err
}

// verifyKubelet accepts the very certificate that the kubelet keeps on disk whatever its names and
// dates, since kubeadm's is self-signed and expires, or else the cluster CA's word for this node.
func verifyKubelet(chain, onDisk []*x509.Certificate, clusterCA *x509.CertPool, names []string) error {
	if slices.ContainsFunc(onDisk, chain[0].Equal) {
		return nil
	}
	if clusterCA == nil { // which to Verify would mean the public CAs
		return errUntrusted
	}
	options := x509.VerifyOptions{Roots: clusterCA, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(
		options,
	); err != nil ||
		!slices.ContainsFunc(names, func(name string) bool { return chain[0].VerifyHostname(name) == nil }) {
		return errUntrusted
	}
	return nil
}
