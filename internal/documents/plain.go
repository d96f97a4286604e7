package documents

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// All returns the documents of a small file as JSON. Unlike Each, it needs no kind, and takes no list apart.
func (r Reader) All(in Input) (all []json.RawMessage, err error) {
	bounded, err := in.bounded(r.Limit)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", in.Name, err)
	}
	documents := r.newSplitter(asUTF8(bounded), func(Object) error { return nil })
	for {
		document, err := documents.next()
		switch {
		case errors.Is(err, io.EOF) && all == nil:
			return nil, fmt.Errorf("reading %s: it is empty", in.Name)
		case errors.Is(err, io.EOF):
			return all, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("reading %s: it is truncated: copy or write it again", in.Name)
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", in.Name, err)
		case len(document.RepeatedKeys) > 0:
			return nil, fmt.Errorf("reading %s: the key %.80q is repeated", in.Name, document.RepeatedKeys[0])
		case string(document.Raw) != "null":
			all = append(all, document.Raw)
		}
	}
}
