package cgroup

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/numascout/numascout/kubelet"
)

// line returns the rest of the first line that has the prefix, or nil.
func line(text []byte, prefix string) []byte {
	for candidate := range bytes.Lines(text) {
		if rest, found := bytes.CutPrefix(candidate, []byte(prefix)); found {
			return rest
		}
	}
	return nil
}

// number reads the first word as a counter.
func number(text []byte) (value int64, found bool) {
	for word := range bytes.FieldsSeq(text) {
		parsed, err := strconv.ParseUint(string(word), 10, 63)
		if err != nil {
			break
		}
		return int64(parsed), true
	}
	return 0, false
}

// numbers reads a row of counters, all or none.
func numbers(text []byte) (values []int64) {
	for word := range bytes.FieldsSeq(text) {
		value, found := number(word)
		if !found {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// byNode yields each amount above zero in a row such as "N0=4096 N8=0", with the kernel's node id.
func byNode(row []byte) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		for word := range bytes.FieldsSeq(row) {
			name, value, _ := bytes.Cut(word, []byte("="))
			id, isNode := bytes.CutPrefix(name, []byte("N"))
			node, hasID := number(id)
			amount, _ := number(value)
			if !isNode || !hasID || node > kubelet.MaxID || amount == 0 {
				continue
			}
			if !yield(int(node), amount) {
				return
			}
		}
	}
}
