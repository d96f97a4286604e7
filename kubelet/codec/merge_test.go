package codec

import (
	"testing"

	"github.com/numascout/numascout/api/cnr"
)

// merges also checks that neither argument is changed.
func merges[T any](t *testing.T, merge func(dst, src T) T, dst, src, want string) {
	t.Helper()
	d, s := fromYAML[T](t, dst), fromYAML[T](t, src)
	same(t, fromYAML[T](t, want), merge(d, s))
	same(t, fromYAML[T](t, dst), d)
	same(t, fromYAML[T](t, src), s)
}

func TestResourcesAreNeverSummed(t *testing.T) {
	merges(
		t,
		MergeResources,
		`{allocatable: {cpu: 1}, capacity: {}}`,
		`{allocatable: {cpu: 2, memory: 3}}`,
		`{allocatable: {cpu: 1, memory: 3}, capacity: {}}`,
	)
}

func TestPackagesAndPoolsKeepTheirOrder(t *testing.T) {
	merges(
		t,
		MergeResources,
		`{resourcePackages: [{packageName: z, allocatable: {cpu: 1}}], resourcePools: [{poolName: z, minAllocatable: {cpu: 1}}]}`,
		`{resourcePackages: [{packageName: a}, {packageName: z, allocatable: {cpu: 2, memory: 3}, attributes: [{name: k, value: v}]}],
		  resourcePools: [{poolName: a}, {poolName: z, minAllocatable: {cpu: 2}, maxAllocatable: {cpu: 4}}]}`,
		`{resourcePackages: [{packageName: z, allocatable: {cpu: 1, memory: 3}, attributes: [{name: k, value: v}]}, {packageName: a}],
		  resourcePools: [{poolName: z, minAllocatable: {cpu: 1}, maxAllocatable: {cpu: 4}}, {poolName: a}]}`,
	)
}

func TestLastOfDstAndFirstOfSrcWin(t *testing.T) {
	merges(t, MergeAttributes,
		`[{name: b, value: dst1}, {name: b, value: dst2}]`,
		`[{name: b, value: src}, {name: a, value: src1}, {name: a, value: src2}]`,
		`[{name: a, value: src1}, {name: b, value: dst2}]`)
}

func TestAllocationsAreMergedByConsumer(t *testing.T) {
	merges(t, MergeAllocations,
		`[{consumer: b, requests: {cpu: 1}}]`,
		`[{consumer: b, requests: {cpu: 2, memory: 3}}, {consumer: a, requests: {cpu: 4}}]`,
		`[{consumer: a, requests: {cpu: 4}}, {consumer: b, requests: {cpu: 1, memory: 3}}]`)
}

func TestSiblingsAreMergedByTypeAndName(t *testing.T) {
	merges(
		t,
		MergeSiblings,
		`[{type: Numa, name: "10", attributes: [{name: b, value: dst}]}]`,
		`[{type: Numa, name: "10", attributes: [{name: b, value: src}, {name: a, value: src}]}, {type: Numa, name: "2"}, {type: NIC, name: "10"}]`,
		`[{type: NIC, name: "10"}, {type: Numa, name: "2"}, {type: Numa, name: "10", attributes: [{name: a, value: src}, {name: b, value: dst}]}]`,
	)
}

func TestTaintsAreMergedByKeyLevelAndEffect(t *testing.T) {
	merges(
		t,
		MergeTaints,
		`[{key: b, qosLevel: shared_cores, effect: NoSchedule, value: dst}]`,
		`[{key: b, qosLevel: shared_cores, effect: NoSchedule, value: src}, {key: b, qosLevel: shared_cores, effect: NoExecute},
		  {key: b, qosLevel: dedicated_cores, effect: NoSchedule}, {key: a}]`,
		`[{key: a}, {key: b, qosLevel: dedicated_cores, effect: NoSchedule}, {key: b, qosLevel: shared_cores, effect: NoExecute},
		  {key: b, qosLevel: shared_cores, effect: NoSchedule, value: dst}]`,
	)
}

func TestZonesAreMergedLevelByLevel(t *testing.T) {
	merges(
		t,
		MergeZones,
		`[{type: S, name: s, children: [{type: T, name: t, resources: {capacity: {cpu: 1}}}]}]`,
		`[{type: T, name: t}, {type: S, name: s, children: [{type: T, name: t, resources: {capacity: {cpu: 2}}, attributes: [{name: k, value: v}],
		  allocations: [{consumer: c}], siblings: [{type: U, name: u}], children: [{type: U, name: u}]}]}]`,
		`[{type: S, name: s, children: [{type: T, name: t, resources: {capacity: {cpu: 1}}, attributes: [{name: k, value: v}],
		  allocations: [{consumer: c}], siblings: [{type: U, name: u}], children: [{type: U, name: u}]}]}, {type: T, name: t}]`,
	)
	merges(t, MergeZones, `null`, `null`, `null`)
}

func TestNumericNamesSortAsNumbers(t *testing.T) {
	var zones []cnr.Zone
	for _, name := range []string{"a", "10", "1x", "2", "-1", "02"} {
		zones = append(zones, cnr.Zone{Type: "T", Name: name})
	}
	same(t, []string{"/T:-1", "/T:02", "/T:2", "/T:10", "/T:1x", "/T:a"}, outline("", MergeZones(nil, zones)))
}
