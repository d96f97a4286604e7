package podresources

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/test/fixture"
)

func TestAParserThatRemembersGivesWhatANewOneDoes(t *testing.T) {
	checkAgainstNewParsers(t, (*checkpointParser).parseCPU, "cpuSet", `"%d"`)
	checkAgainstNewParsers(t, (*checkpointParser).parseMemory, "memoryBlocks", `[{"numaAffinity":[0],"type":"memory","size":%d}]`)
}

// checkAgainstNewParsers takes the format of one assignment, and the field that has a pod-level one.
func checkAgainstNewParsers[T any](t *testing.T, parse func(*checkpointParser, []byte) (*T, error), podLevelField, format string) {
	random := rand.New(rand.NewPCG(1, 1))
	entries := func(field string) string {
		var members []string
		for uid := range 3 {
			// Neither a CPU nor a size can be -1, so some files do not parse.
			if value := random.IntN(40)/8 - 1; value != 0 && (value > 0 || random.IntN(4) == 0) {
				members = append(members, fmt.Sprintf(`"%d":{%q:`+format+`}`, uid, field, value))
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	var parser checkpointParser
	var last *T
	lastText := plainjson.Encode(last)
	for range 1000 {
		file := fmt.Appendf(nil, `{"policyName":"static","entries":%s,"podEntries":%s}`, entries("app"), entries(podLevelField))
		want, wantErr := parse(&checkpointParser{}, file)
		got, err := parse(&parser, file)
		fixture.Expect(t, "parses", wantErr == nil, err == nil)
		fixture.Expect(t, string(file), string(plainjson.Encode(want)), string(plainjson.Encode(got)))
		fixture.Expect(t, "the earlier result", string(lastText), string(plainjson.Encode(last)))
		last, lastText = got, plainjson.Encode(got)
	}
}
