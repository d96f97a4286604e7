package machine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
)

func TestParseMask(t *testing.T) {
	for mask, want := range map[string]string{
		"f0": "4-7", "00000001,80000001": "0,31-32", "0": "", "": "", "ff,zz": "", "1ffffffff": "",
		"1" + strings.Repeat(",0", 256): "",
	} {
		if got := parseMask(mask).String(); got != want {
			t.Errorf("%.30q: got %q, want %q", mask, got, want)
		}
	}
}

func FuzzParseMask(f *testing.F) {
	f.Add("00000001,80000001")
	f.Fuzz(func(t *testing.T, mask string) {
		set := parseMask(mask)
		words := make([]uint32, (kubelet.MaxID+1)/32)
		for _, id := range set.List() {
			words[len(words)-1-id/32] |= 1 << (id % 32)
		}
		spelled := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%x", words), "[]"), " ", ",")
		if again := parseMask(spelled); !again.Equal(set) {
			t.Errorf("%q is %s, but spelled out it is %s", mask, set, again)
		}
	})
}
