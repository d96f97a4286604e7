// Package prometheus starts a real Prometheus for tests.
//
// The programs prometheus and promtool are taken from the directory in PROMETHEUS_BIN. If that is unset,
// tools/get installs Debian's build. Where it cannot, the test is skipped.
package prometheus

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/numascout/numascout/test/fixture"
)

// Options say what a server starts with. Each may be left out.
type Options struct {
	// Config is the text of prometheus.yml. It names rule files by their absolute paths.
	Config string
	// Series are known samples in the OpenMetrics text format, which has timestamps in seconds and ends
	// with "# EOF". If the server also scrapes, it refuses scraped samples that are older than the newest of these.
	Series string
	// Flags are added to the command line, such as --web.config.file.
	Flags []string
}

// Server is a running Prometheus.
type Server struct {
	// URL is the server's address on the loopback interface, without a trailing slash.
	URL string

	tb      testing.TB
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// Sample is one series of the answer to an instant query.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Promtool returns a command that runs promtool.
func Promtool(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.Command(program(tb, "promtool"), args...)
}

func program(tb testing.TB, name string) string {
	tb.Helper()
	if dir := os.Getenv("PROMETHEUS_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	dir, err := fixture.Output(exec.Command(fixture.Path("tools", "get"), "prometheus"))
	if err != nil {
		tb.Skipf("set PROMETHEUS_BIN to a directory that has prometheus and promtool: %v", err)
	}
	return filepath.Join(strings.TrimSpace(dir), name)
}

// Start starts a server on a free port, and waits until it answers queries. It stops with the test.
func Start(tb testing.TB, options Options) *Server {
	tb.Helper()
	dir := tb.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	fixture.Write(tb, config, []byte(options.Config))
	data := filepath.Join(dir, "data")
	if options.Series != "" {
		loadSeries(tb, options.Series, data)
	}

	args := append([]string{
		"--config.file", config,
		"--storage.tsdb.path", data,
		"--storage.tsdb.retention.time", "10y",
		"--web.listen-address", "127.0.0.1:0",
	}, options.Flags...)
	s := &Server{
		tb:      tb,
		command: exec.Command(program(tb, "prometheus"), args...),
		log:     filepath.Join(dir, "log"),
		exited:  make(chan struct{}),
	}
	log, err := os.Create(s.log)
	fixture.Must(tb, err)
	defer log.Close()
	s.command.Stderr = log
	fixture.Must(tb, s.command.Start())
	go func() {
		_ = s.command.Wait() // the log says why it ended
		close(s.exited)
	}()
	tb.Cleanup(s.Stop)
	s.awaitReady()
	return s
}

func loadSeries(tb testing.TB, series, dataDir string) {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), "series.txt")
	fixture.Write(tb, file, []byte(series))
	// promtool reads the whole file again for each block, and a block is two hours long by default.
	_, err := fixture.Output(Promtool(tb, "tsdb", "create-blocks-from", "--max-block-duration", "1000h",
		"openmetrics", file, dataDir))
	fixture.Must(tb, err)
}

// awaitReady reads the log, which has the port that the kernel chose. Asking the server itself would need
// whatever credentials the test has given it.
func (s *Server) awaitReady() {
	s.tb.Helper()
	listening := regexp.MustCompile(`msg="Listening on".* address=(\S+)`)
	fixture.Eventually(s.tb, "Prometheus", func() error {
		log := string(fixture.Read(s.tb, s.log))
		select {
		case <-s.exited:
			s.tb.Fatalf("Prometheus has ended:\n%s", fixture.Read(s.tb, s.log))
		default:
		}
		address := listening.FindStringSubmatch(log)
		if address == nil || !strings.Contains(log, "Server is ready to receive web requests") {
			return errors.New(log)
		}
		s.URL = "http://" + address[1]
		return nil
	})
}

// Stop ends the server before the test does.
func (s *Server) Stop() {
	_ = s.command.Process.Signal(syscall.SIGKILL) // it may have ended already
	<-s.exited
}

// Query evaluates an expression now. It fails the test unless the answer is an instant vector.
func (s *Server) Query(expression string) []Sample {
	s.tb.Helper()
	samples, err := s.query(expression)
	if err != nil {
		s.tb.Fatalf("asking Prometheus for %s: %v", expression, err)
	}
	return samples
}

func (s *Server) query(expression string) ([]Sample, error) {
	response, err := http.PostForm(s.URL+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			ResultType string
			Result     []struct {
				Metric map[string]string
				Value  [2]any // the time as a number, and the value as a string
			}
		}
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	if err != nil {
		return nil, err
	}
	if answer.Data.ResultType != "vector" {
		return nil, fmt.Errorf("%s, with no instant vector: %s", response.Status, answer.Error)
	}
	var samples []Sample
	for _, result := range answer.Data.Result {
		value, err := strconv.ParseFloat(fmt.Sprint(result.Value[1]), 64)
		if err != nil {
			return nil, err
		}
		samples = append(samples, Sample{Labels: result.Metric, Value: value})
	}
	return samples, nil
}

// Values evaluates an expression now, and keys the values by their labels, as in "node=a numa=0". It leaves out
// the labels that say only where a series was scraped.
func (s *Server) Values(expression string) map[string]float64 {
	s.tb.Helper()
	values := map[string]float64{}
	for _, sample := range s.Query(expression) {
		var labels []string
		for _, name := range slices.Sorted(maps.Keys(sample.Labels)) {
			if name != "__name__" && name != "job" && name != "instance" {
				labels = append(labels, name+"="+sample.Labels[name])
			}
		}
		values[strings.Join(labels, " ")] += sample.Value
	}
	return values
}

// Await waits until Values returns just these.
func (s *Server) Await(expression string, want map[string]float64) {
	s.tb.Helper()
	fixture.Eventually(s.tb, expression, func() error {
		diff := cmp.Diff(want, s.Values(expression), cmpopts.EquateEmpty(), cmpopts.EquateApprox(0, 1e-9))
		if diff == "" {
			return nil
		}
		time.Sleep(200 * time.Millisecond) // nothing changes between scrapes
		return fmt.Errorf("(-want +got):\n%s", diff)
	})
}
