package kubelet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/numascout/numascout/kubelet"
)

func TestHugeListsAreRefused(t *testing.T) {
	for _, list := range []string{
		"0-99999999999",
		"8192",
		"0-99999999999999999999999",
		strings.Repeat("0-8191,", 1000) + "0",
		"3-1",
		"-1",
		"a",
	} {
		if set, err := kubelet.ParseIDSet(list); err == nil {
			t.Errorf("%.30q gave %d ids", list, set.Size())
		}
	}
	if set, err := kubelet.ParseIDSet("0-8191\n"); err != nil || set.Size() != 8192 {
		t.Errorf("the largest machine gave %d ids, %v", set.Size(), err)
	}
}

func TestIDSetAgreesWithKubernetes(t *testing.T) {
	// Every subset of these is made, with its ids out of order and one of them twice.
	subsets := [][]int{nil}
	for _, id := range []int{3, 0, 70, 2, 4, 3} {
		for _, subset := range subsets {
			subsets = append(subsets, append(slices.Clone(subset), id))
		}
	}
	for _, first := range subsets {
		for _, second := range subsets {
			compareWithKubernetes(t, first, second)
		}
	}
}

func compareWithKubernetes(t *testing.T, first, second []int) {
	t.Helper()
	a, b := kubelet.NewIDSet(first...), kubelet.NewIDSet(second...)
	wantA, wantB := cpuset.New(first...), cpuset.New(second...)
	same := func(what string, got kubelet.IDSet, want cpuset.CPUSet) {
		if got.String() != want.String() || got.Size() != want.Size() || !slices.Equal(got.List(), want.List()) {
			t.Fatalf("the %s of %q and %q is %q, want %q", what, wantA, wantB, got, want)
		}
	}
	same("union", a.Union(b), wantA.Union(wantB))
	same("intersection", a.Intersection(b), wantA.Intersection(wantB))
	same("difference", a.Difference(b), wantA.Difference(wantB))
	same("first", a, wantA)
	if a.IsSubsetOf(b) != wantA.IsSubsetOf(wantB) || a.Equal(b) != wantA.Equals(wantB) {
		t.Fatalf("%q and %q are compared wrongly", wantA, wantB)
	}
}

func FuzzParseIDSet(f *testing.F) {
	for _, seed := range []string{"", "0-3,8\n", "8,0-3,2", "1,", "3-1", "0--3", "-1", "+1", "1-2-3", "8191", "1, 2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		got, err := kubelet.ParseIDSet(list)
		// Kubernetes' parser has no limit, and would fill the memory.
		if err != nil && strings.Contains(err.Error(), "goes past the highest id") {
			return
		}
		want, wantErr := cpuset.Parse(strings.TrimSpace(list))
		if (err == nil) != (wantErr == nil) || got.String() != want.String() {
			t.Errorf("%q gave %q and %v, want %q and %v", list, got, err, want, wantErr)
		}
	})
}

// BenchmarkIDSet takes a pod's CPUs out of a node's, from text to text.
func BenchmarkIDSet(b *testing.B) {
	b.Run("IDSet", func(b *testing.B) {
		for b.Loop() {
			node, _ := kubelet.ParseIDSet("2-127")
			_ = node.Difference(kubelet.NewIDSet(4, 5, 68, 69)).String()
		}
	})
	b.Run("cpuset", func(b *testing.B) {
		for b.Loop() {
			node, _ := cpuset.Parse("2-127")
			_ = node.Difference(cpuset.New(4, 5, 68, 69)).String()
		}
	})
}

func FuzzMemoryBlock(f *testing.F) {
	for _, seed := range []string{
		"memory=100Mi@0-1",
		"hugepages-1Gi=0@3",
		"memory=921382913@0,2",
		"memory=1e999999999@0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var block, again kubelet.MemoryBlock
		if block.UnmarshalText([]byte(text)) != nil || block.Bytes < 0 {
			return
		}
		written, _ := block.MarshalText()
		err := again.UnmarshalText(written)
		if err != nil || !kubelet.EqualBlocks([]kubelet.MemoryBlock{block}, []kubelet.MemoryBlock{again}) {
			t.Errorf("%q was written as %q, and read back as %+v, %v", text, written, again, err)
		}
	})
}

func TestIDsOfMask(t *testing.T) {
	for mask, want := range map[string]string{
		"f0": "4-7", "00000001,80000001": "0,31-32", "0": "", "": "", "ff,zz": "", "1ffffffff": "",
		"1" + strings.Repeat(",0", 256): "",
	} {
		if got := kubelet.IDsOfMask(mask).String(); got != want {
			t.Errorf("%.30q: got %q, want %q", mask, got, want)
		}
	}
}

func FuzzIDsOfMask(f *testing.F) {
	f.Add("00000001,80000001")
	f.Fuzz(func(t *testing.T, mask string) {
		set := kubelet.IDsOfMask(mask)
		words := make([]uint32, (kubelet.MaxID+1)/32)
		for _, id := range set.List() {
			words[len(words)-1-id/32] |= 1 << (id % 32)
		}
		spelled := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%x", words), "[]"), " ", ",")
		if again := kubelet.IDsOfMask(spelled); !again.Equal(set) {
			t.Errorf("%q is %s, but spelled out it is %s", mask, set, again)
		}
	})
}
