package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/render"
)

const (
	// progressEvery is how long a read may be silent.
	progressEvery = 2 * time.Second
	// firstAnswerWithin leaves time to log in, and for a large cluster's first page.
	firstAnswerWithin = 10 * time.Second
)

// namespace returns the namespace of -n, or else that of the kubeconfig's context. With --from the
// kubeconfig is ignored, so that a file gives the same answer on every machine.
func (a *app) namespace() string {
	if a.from != nil {
		return cmp.Or(*a.kube.Namespace, metav1.NamespaceDefault)
	}
	namespace, _, _ := a.kube.ToRawKubeConfigLoader().Namespace() // connecting reports a bad kubeconfig
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

func (a *app) open(path string) (documents.Input, io.Closer, error) {
	if path == "-" && a.stdinUsed {
		return documents.Input{}, nil, errors.New("standard input can be read only once: name a file for the other")
	}
	if path == "-" {
		a.stdinUsed = true
		return documents.Input{Name: "standard input", Reader: a.In}, io.NopCloser(a.In), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return documents.Input{}, nil, fmt.Errorf("%s is a directory: name each file in it, or pipe them in and give -", path)
	}
	file, err := os.Open(path)
	if err != nil && strings.Contains(path, "://") {
		err = fmt.Errorf("%s is a URL: download it, and name the file", path)
	}
	return documents.Input{Name: path, Reader: file}, file, err
}

func (a *app) readFiles(paths []string, q load.Query) (*cluster.Cluster, error) {
	var inputs []documents.Input
	for _, path := range paths {
		in, file, err := a.open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		inputs = append(inputs, in)
	}
	defer a.noteAfter(progressEvery, "Still reading %s...", paths[0])()
	return load.Files(q, inputs...)
}

func (a *app) server() (*load.Server, error) {
	config, err := a.kube.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// With nothing configured and no service account, the library would try localhost:8080.
	raw, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // ToRESTConfig has reported any error
	configured := cmp.Or(raw.CurrentContext, *a.kube.Context, *a.kube.ClusterName, *a.kube.APIServer)
	if configured == "" && config.BearerTokenFile == "" {
		return nil, errors.New("no cluster is configured: give --kubeconfig or --context, or --from FILE")
	}
	return load.NewServer(config)
}

func (a *app) readServer(ctx context.Context, server *load.Server, q load.Query) (*cluster.Cluster, error) {
	answered := sync.OnceFunc(a.noteAfter(firstAnswerWithin, "Still waiting for the API server at %s...", server.Config().Host))
	defer answered()
	told := time.Now()
	server.Progress = func(objects int) {
		answered()
		if time.Since(told) >= progressEvery {
			a.note("Read %d objects so far...", objects)
			told = time.Now()
		}
	}
	q.Namespace = a.namespace()
	return server.Read(ctx, q)
}

// read reads the files of --from, or else the cluster.
func (a *app) read(ctx context.Context, q load.Query) (*cluster.Cluster, error) {
	if a.from != nil {
		return a.readFiles(a.from, q)
	}
	server, err := a.server()
	if err != nil {
		return nil, err
	}
	return a.readServer(ctx, server, q)
}

// readNoting is like read, and also tells the user what the answer will lack.
func (a *app) readNoting(ctx context.Context, q load.Query) (*cluster.Cluster, error) {
	c, err := a.read(ctx, q)
	if err == nil {
		a.noteMissing(c, q)
	}
	return c, err
}

// load is readNoting for a command that asks about the nodes.
func (a *app) load(ctx context.Context, q load.Query) (*planner.Cluster, error) {
	c, err := a.readNoting(ctx, q)
	if err != nil {
		return nil, err
	}
	return a.prepare(c), nil
}

func (a *app) prepare(c *cluster.Cluster) *planner.Cluster {
	return planner.New(c, a.manifest.AppliedTo(c.Objects, a.namespace()))
}

func (a *app) noteMissing(c *cluster.Cluster, q load.Query) {
	cause := "may not be listed (the ClusterRole numascout-viewer allows it)"
	if a.from != nil {
		cause = "are not in the input"
	}
	if c.Lacks(cluster.PartNodes) {
		a.note("Note: Nodes %s: labels, taints and allocatable are left out.", cause)
	}
	if c.Lacks(cluster.PartPods) {
		a.note("Note: the cluster's pods %s: their requests and the agents' readiness are left out.", cause)
	}
	for _, note := range c.Notes {
		a.note("Note: %s.", note)
	}
	lacks := func(part cluster.Part) bool { return slices.Contains(q.Parts, part) && c.Lacks(part) }
	switch {
	case !c.Lacks(cluster.PartPodSpecs):
		if lacks(cluster.PartLimitRanges) {
			a.note("Note: LimitRanges %s: their defaults are left out.", cause)
		}
		if lacks(cluster.PartPDBs) {
			a.note("Note: PodDisruptionBudgets %s.", cause)
		}
	case q.Templates != load.OfPodsInFlight && len(q.Parts) > 0:
		a.note("Note: a snapshot of version 1 lacks the pods' labels and specs, LimitRanges and disruption budgets.")
	}
	if slices.Contains(q.Parts, cluster.PartDeviceClasses) && len(c.DeviceClasses)+len(c.ResourceSlices) > 0 {
		if c.Lacks(cluster.PartResourceSlices) {
			a.note("Note: ResourceSlices %s: DRA's devices are left out.", cause)
		} else if c.Lacks(cluster.PartResourceClaims) {
			a.note("Note: the cluster's ResourceClaims %s: it is not known which of DRA's devices are free.", cause)
		}
	}
	if lacks(cluster.PartQuotas) {
		a.note("Note: ResourceQuotas %s.", cause)
	}
}

func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.ErrOut, render.Text(fmt.Sprintf(format, args...)))
}

// noteAfter prints a note unless the function that it returns is called within the delay. That function waits for a note
// that is being printed, so that two goroutines never write at once.
func (a *app) noteAfter(delay time.Duration, format string, args ...any) (done func()) {
	printed := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		a.note(format, args...)
		close(printed)
	})
	return func() {
		if !timer.Stop() {
			<-printed
		}
	}
}
