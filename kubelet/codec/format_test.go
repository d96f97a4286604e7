package codec_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// The objects in testdata are what released agents have left in clusters. They are never
// rewritten: a new Format adds one.
var addFormat = flag.Bool("add-format", false, "write the object of the current format, if there is none")

// newestFormatCapture is a capture whose object needs the newest format.
const newestFormatCapture = "test/testdata/cases/many-device-ids/capture.tar.gz"

func TestEveryFormatOpensWhole(t *testing.T) {
	for format := 1; format <= codec.Format; format++ {
		path := filepath.Join("testdata", fmt.Sprintf("format-%d.yaml", format))
		if _, err := os.Stat(path); err != nil && *addFormat && format == codec.Format {
			report, err := capture.Replay(
				os.DirFS(fixture.Unpack(t, fixture.Path(newestFormatCapture))),
				time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
			)
			fixture.Must(t, err)
			text, err := yaml.Marshal(codec.ToCNR(report.Node))
			fixture.Must(t, err)
			fixture.Write(t, path, text)
		}
		var stored cnr.CustomNodeResource
		fixture.Must(t, yaml.UnmarshalStrict(fixture.Read(t, path), &stored))
		node, err := codec.FromCNR(&stored)
		fixture.Must(t, err)

		// The amounts are drawn anew from the allocations, so these match only if those were understood.
		rewritten := codec.ToCNR(node)
		if diff := cmp.Diff(
			fixture.PublishedFree(stored.Status.TopologyZone),
			fixture.PublishedFree(rewritten.Status.TopologyZone),
		); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
		if diff := cmp.Diff(&stored, rewritten); diff != "" {
			t.Errorf("%s was not read whole: %s", path, diff)
		}
	}
}
