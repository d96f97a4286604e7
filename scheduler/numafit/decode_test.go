package numafit

import (
	"fmt"
	"io"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func TestAWatchGoesOnAfterADamagedObject(t *testing.T) {
	const metadata = `"metadata":{"name":"node","resourceVersion":"7"}`
	var body strings.Builder
	for _, object := range []string{
		`{` + metadata + `,"status":{"topologyZone":"not a list"}}`,
		`{` + metadata + `,"status":{"topologyZone":[` + strings.Repeat("0,", 1<<18) + `0]}}`,
		string(plainjson.Encode(codec.ToCNR(twoByFour("node").Topology))),
	} {
		fmt.Fprintf(&body, `{"type":"MODIFIED","object":%s}`+"\n", object)
	}
	body.WriteString(`{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}` + "\n" + `{"type":"MODI`)
	decoder := newEventDecoder(io.NopCloser(strings.NewReader(body.String())), func(string) *placement.Report { return nil })
	for _, isDamaged := range []bool{true, true, false} {
		kind, object, err := decoder.Decode()
		fixture.Must(t, err)
		fixture.Expect(t, "the event", watch.Modified, kind)
		fixture.Expect(t, "the name", "node", object.(*decodedObject).Name)
		fixture.Expect(t, "that it is damaged", isDamaged, object.(*decodedObject).problem != nil)
	}
	_, status, err := decoder.Decode()
	fixture.Must(t, err)
	fixture.Expect(t, "the error's code", 410, int(status.(*metav1.Status).Code))
	if _, _, err := decoder.Decode(); err == nil {
		t.Error("half an event is decoded")
	}
}
