package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/numascout/numascout/internal/statecopy"
	"github.com/numascout/numascout/test/fixture"
)

// Process is a running numascout. It is killed when the test ends.
type Process struct {
	Cmd *exec.Cmd

	node   *Node
	log    string
	exited chan struct{}
	ended  bool
}

// DebugSocket is where the node's agent serves.
func (n *Node) DebugSocket() string { return filepath.Join(n.runDir, "debug.sock") }

// MirrorDir is where StartMirrored has the mirror keep its copies.
func (n *Node) MirrorDir() string { return filepath.Join(n.runDir, "mirror") }

// AgentArgs is the command line of the node's agent, which reaches the API server through the Proxy.
func (n *Node) AgentArgs(extra ...string) []string {
	return append([]string{
		n.Binary, "run", "--kubeconfig", n.Proxy.Kubeconfig, "--node-name", n.Name, "--host-root", n.HostRoot,
		"--kubelet-root", n.Kubelet.Root, "--debug-socket", n.DebugSocket(), "--state-dir", n.runDir,
	}, extra...)
}

// StartAgent starts the node's agent. Of a flag given twice, the later counts.
func (n *Node) StartAgent(extra ...string) *Process {
	n.tb.Helper()
	return n.StartProcess(n.AgentArgs(extra...)...)
}

// StartMirrored starts the deployed form: a mirror, and an agent that reads only its copies.
func (n *Node) StartMirrored(extra ...string) (agent, mirror *Process) {
	n.tb.Helper()
	copies := n.MirrorDir()
	mirror = n.StartProcess(n.Binary, "mirror", "--kubelet-root", n.Kubelet.Root, "--to", copies)
	fixture.Eventually(n.tb, "the mirror", func() error { return statecopy.Check(copies) })
	return n.StartAgent(
		append([]string{"--kubelet-root", copies, "--pod-resources-socket", n.Kubelet.Socket()}, extra...)...), mirror
}

// StartProcess starts any command line. The test fails if the process ends by itself.
func (n *Node) StartProcess(args ...string) *Process {
	n.tb.Helper()
	p := &Process{
		Cmd:    exec.Command(args[0], args[1:]...),
		node:   n,
		log:    filepath.Join(n.tb.TempDir(), "log"),
		exited: make(chan struct{}),
	}
	log, err := os.Create(p.log)
	fixture.Must(n.tb, err)
	defer log.Close()
	p.Cmd.Stdout = log
	p.Cmd.Stderr = log
	fixture.Must(n.tb, p.Cmd.Start())
	go func() {
		_ = p.Cmd.Wait() // Stop reports the status
		close(p.exited)
	}()
	n.tb.Cleanup(func() {
		select {
		case <-p.exited:
			if !p.ended {
				n.tb.Errorf("%s ended by itself: %s", args[1], p.Cmd.ProcessState)
			}
		default:
			p.Kill()
		}
		if n.tb.Failed() {
			n.tb.Logf("log of %s:\n%s", args[1], p.Log())
		}
	})
	return p
}

// Log returns all that the process has printed.
func (p *Process) Log() string { return string(fixture.Read(p.node.tb, p.log)) }

// Memory returns a line of the process's status in /proc, such as VmRSS, in MiB.
func (p *Process) Memory(line string) float64 {
	tb := p.node.tb
	tb.Helper()
	status := fixture.Read(tb, fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(line + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	fixture.Must(tb, err)
	return kibibytes / 1024
}

// Stop sends SIGTERM, waits, and returns the exit code.
func (p *Process) Stop() int { return p.end(syscall.SIGTERM) }

// Kill sends SIGKILL and waits.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

func (p *Process) end(signal os.Signal) int {
	p.ended = true
	_ = p.Cmd.Process.Signal(signal) // it may have ended already
	<-p.exited
	return p.Cmd.ProcessState.ExitCode()
}

// Command runs numascout once, and returns what it printed.
func (c *Cluster) Command(args ...string) (string, error) {
	out, err := exec.Command(c.Binary, args...).CombinedOutput()
	return string(out), err
}

// AwaitStatus waits until `numascout status` shows the text, however it is wrapped.
func (n *Node) AwaitStatus(text string) {
	n.tb.Helper()
	fixture.Eventually(n.tb, "numascout status", func() error {
		screen, _ := n.Command("status", "--debug-socket", n.DebugSocket())
		return Contains(strings.Join(strings.Fields(screen), " "), text)
	})
}

// MetricsAddress is that of the HTTP server of an agent that was started with --metrics-address 127.0.0.1:0.
func (p *Process) MetricsAddress() string {
	tb := p.node.tb
	tb.Helper()
	var address []string
	fixture.Eventually(tb, "the metrics address", func() error {
		address = regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(p.Log())
		return Contains(strings.Join(address, ""), "address=")
	})
	return address[1]
}

// Get asks that server.
func (p *Process) Get(path string) (code int, body string) {
	tb := p.node.tb
	tb.Helper()
	response, err := http.Get("http://" + p.MetricsAddress() + path)
	fixture.Must(tb, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	fixture.Must(tb, err)
	return response.StatusCode, string(data)
}
