//go:build bench

package bench_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/test/fixture"
)

const barePublisherVariable = "NUMASCOUT_BARE_PUBLISHER"

// barePatch is a merge patch that has been encoded for the bare publisher, and stored in a file.
type barePatch struct{ URL, File string }

// publishBarely is the baseline of CPU for one change. For each line of its input it calls List, and
// sends the patches that the line names. It computes nothing, and does not decode the responses.
func publishBarely(socket, kubeconfig string) error {
	runtime.GOMAXPROCS(1)
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	kubelet := api.NewPodResourcesListerClient(conn)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	server, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var patches []barePatch
		if err := input.Decode(&patches); err != nil {
			return err
		}
		if _, err := kubelet.List(context.Background(), &api.ListPodResourcesRequest{}); err != nil {
			return err
		}
		for _, patch := range patches {
			if err := patch.send(server); err != nil {
				return err
			}
		}
		fmt.Println("done")
	}
	return nil
}

func (p barePatch) send(server *http.Client) error {
	body, err := os.ReadFile(p.File)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPatch, p.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", string(types.MergePatchType))
	response, err := server.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("patching %s: %s", p.URL, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// barePublisher is a process that runs publishBarely.
type barePublisher struct {
	pid    int
	input  io.Writer
	output *bufio.Reader
}

func startBarePublisher(b *testing.B, socket string) *barePublisher {
	command := exec.Command(os.Args[0], cluster.Kubeconfig)
	command.Env = append(os.Environ(), barePublisherVariable+"="+socket)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	fixture.Must(b, err)
	output, err := command.StdoutPipe()
	fixture.Must(b, err)
	fixture.Must(b, command.Start())
	b.Cleanup(func() {
		fixture.Must(b, input.Close())
		fixture.Must(b, command.Wait())
	})
	return &barePublisher{pid: command.Process.Pid, input: input, output: bufio.NewReader(output)}
}

func (p *barePublisher) publish(b *testing.B, patches []barePatch) {
	fixture.Must(b, json.NewEncoder(p.input).Encode(patches))
	_, err := p.output.ReadString('\n')
	fixture.Must(b, err)
}
