package plugin

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// bloatBytes is how large each bloated object is. etcd stores up to 1.5 MiB.
const bloatBytes = 1 << 20

// repeated joins items with commas until they fill bloatBytes. Each # in an item becomes its index.
func repeated(item string) string {
	var text strings.Builder
	for i := 0; text.Len() < bloatBytes; i++ {
		text.WriteString(strings.ReplaceAll(item, "#", fmt.Sprint(i)) + ",")
	}
	return strings.TrimSuffix(text.String(), ",")
}

// bloatedObject is well-formed, and would take far more memory or time than its size suggests.
type bloatedObject struct {
	name string
	json string
	// refusal is part of the error. It is empty where only the record of rejections is dropped.
	refusal string
}

func bloatedObjects() []bloatedObject {
	sound := func() *cnr.CustomNodeResource { return codec.ToCNR(synthetic.Lab("node").Topology) }
	attribute := func(name, value string) string {
		object := sound()
		for i := range object.Status.TopologyZone {
			zone := &object.Status.TopologyZone[i]
			if _, found := zone.Attribute("numascout.dev/" + name); found || name == "findings" && i == 0 {
				zone.Attributes = append([]cnr.Attribute{{Name: "numascout.dev/" + name, Value: value}}, zone.Attributes...)
				break
			}
		}
		return string(plainjson.Encode(object))
	}
	books := func(format, item string) string { return attribute("books", fmt.Sprintf(format, repeated(item))) }
	zones := func(item string) string {
		return strings.Replace(string(plainjson.Encode(sound())), `"children":[`, `"children":[`+repeated(item)+",", 1)
	}
	rejections := func(text string) string {
		object := sound()
		object.Annotations = map[string]string{codec.RejectionsAnnotation: text}
		return string(plainjson.Encode(object))
	}
	const (
		containers = `{"holders":[{"pod":"a/b/c","containers":[%s]}]}`
		allCPUs    = `"attributes":[{"name":"cpu_lists","value":"0-8191"}]`
		tooDense   = "times the size of the JSON"
	)
	return []bloatedObject{
		{"cores", attribute("cores", "["+repeated(`"0-8191"`)+"]"), "CPUs in the lists of cores"},
		{"caches", zones(`{"type":"L3CacheGroup","name":"#",` + allCPUs + `}`), "CPUs in the lists of cores"},
		{"NUMA nodes", zones(`{"type":"Numa","name":"#",` + allCPUs + `}`), "1024 NUMA nodes"},
		{"empty zones", zones(`{}`), tooDense},
		{"numbers for zones", zones(`0`), tooDense},
		{"empty findings", attribute("findings", "["+repeated(`{}`)+"]"), tooDense},
		{"empty containers", books(containers, `{}`), tooDense},
		{"containers' CPUs", books(containers, `{"name":"c#","cpus":"0-8191"}`), "CPUs in the lists of containers"},
		{"memory blocks", books(containers, `{"name":"c#","memory":["memory=1@0-8191"]}`), "further NUMA nodes"},
		{"devices' NUMA nodes", books(`{"devices":[%s]}`, `{"resource":"a/b","id":"#","numa":"0-8191"}`), "further NUMA nodes"},
		{"resources", books(`{"freeDeviceCounts":[%s]}`, `{"resource":"a/#","count":1}`), "groups of devices"},
		{"types of memory", books(`{"memory":[{"free":{},"allocatable":{%s}}]}`, `"hugepages-#":1`), "types of memory"},
		{"memory outcomes", books(`{"memoryOutcomes":[%s]}`, `[]`), "possible states"},
		{"empty rejections", rejections("[" + repeated(`{}`) + "]"), ""},
		{"a rejection's CPUs", rejections(`[{"books":` + fmt.Sprintf(containers, repeated(`{"name":"c#","cpus":"0-8191"}`)) + `}]`), ""},
	}
}

func TestTheSchedulerRefusesABloatedObjectInLittleMemory(t *testing.T) {
	// This counts every allocation, also those that are garbage at once, so it is well above the peak.
	const mostAllocatedPerByte = 100
	for _, object := range bloatedObjects() {
		t.Run(object.name, func(t *testing.T) {
			text := []byte(object.json)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := placement.DecodeReport(text)
			runtime.ReadMemStats(&after)
			if object.name == "empty findings" {
				// The scheduler does not decode findings.
				object.refusal = ""
			}
			if (err == nil) != (object.refusal == "") || !strings.Contains(fmt.Sprint(err), object.refusal) {
				t.Errorf("got the error %v, want %q", err, object.refusal)
			}
			if perByte := int(after.TotalAlloc-before.TotalAlloc) / len(text); perByte > mostAllocatedPerByte {
				t.Errorf("it allocated %d times the object's size", perByte)
			}
		})
	}
}

func TestThePluginAnswersAboutABloatedObjectInLittleMemoryAndTime(t *testing.T) {
	// The race detector would multiply the plugin's memory.
	plugin := t.TempDir() + "/kubectl-numa"
	fixture.Must(t, fixture.BuildWithoutRaceDetector("cmd/kubectl-numa", plugin))
	node := string(plainjson.Encode(synthetic.Lab("node").Node))
	for _, object := range bloatedObjects() {
		t.Run(object.name, func(t *testing.T) {
			// The limits are 160 MiB of data, half of which Go's runtime maps at its start, and 10 seconds of CPU.
			cmd := exec.CommandContext(t.Context(), "sh", "-c",
				`ulimit -d 163840 && ulimit -t 10 && GOMAXPROCS=2 exec "$0" describe node --from -`, plugin)
			cmd.Stdin = strings.NewReader(object.json + node)
			output, _ := cmd.CombinedOutput() // the exit status is checked below
			result{out: string(output[:min(len(output), 4096)]), status: cmd.ProcessState.ExitCode()}.expect(t, 0, object.refusal)
		})
	}
}
