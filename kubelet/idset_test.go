package kubelet_test

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
)

func TestHugeListsAreRefused(t *testing.T) {
	for _, list := range []string{"0-99999999999", "8192", "0-99999999999999999999999", strings.Repeat("0-8191,", 1000) + "0", "3-1", "-1", "a"} {
		if set, err := kubelet.ParseIDSet(list); err == nil {
			t.Errorf("%.30q gave %d ids", list, set.Size())
		}
	}
	if set, err := kubelet.ParseIDSet("0-8191\n"); err != nil || set.Size() != 8192 {
		t.Errorf("the largest machine gave %d ids, %v", set.Size(), err)
	}
}

func FuzzMemoryBlock(f *testing.F) {
	for _, seed := range []string{"memory=100Mi@0-1", "hugepages-1Gi=0@3", "memory=921382913@0,2", "memory=1e999999999@0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var block, again kubelet.MemoryBlock
		if block.UnmarshalText([]byte(text)) != nil || block.Bytes < 0 {
			return
		}
		written, _ := block.MarshalText()
		if err := again.UnmarshalText(written); err != nil || !kubelet.EqualBlocks([]kubelet.MemoryBlock{block}, []kubelet.MemoryBlock{again}) {
			t.Errorf("%q was written as %q, and read back as %+v, %v", text, written, again, err)
		}
	})
}
