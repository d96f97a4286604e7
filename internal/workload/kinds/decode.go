package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/documents"
)

// decodeStrictly decodes the part of an object that lies at the prefix. It records an unknown field, which may
// be one of a later Kubernetes. Among the resources it is an error, since the verdict would be wrong.
func decodeStrictly[T any](r *reading, raw []byte, prefix string) (*T, error) {
	if err := quantity.Check[T](raw, quantity.MaxLength); err != nil {
		return nil, fmt.Errorf("%s%w", prefix, err)
	}
	decoded := new(T)
	faults, err := strictjson.UnmarshalStrict(raw, decoded)
	if err != nil {
		return nil, documents.ExplainWrongType(err, prefix)
	}
	unknown := 0
	for _, fault := range faults {
		field, hasPath := errors.AsType[strictjson.FieldError](fault)
		if !hasPath {
			return nil, fault
		}
		field.SetFieldPath(prefix + field.FieldPath())
		switch {
		case documents.IsAboutResources(field.FieldPath()):
			return nil, fmt.Errorf("%w: check its spelling and indentation", fault)
		case strings.HasPrefix(fault.Error(), "duplicate field"):
			r.warn("%s: %.200v is ignored", r.name(), fault)
		default:
			r.unknownFields = append(r.unknownFields, field.FieldPath())
		}
		unknown++
	}
	if unknown >= maxReportedFaults {
		return nil, fmt.Errorf("it has %d or more unknown fields, such as %.200w", unknown, faults[0])
	}
	return decoded, nil
}

// maxReportedFaults is where sigs.k8s.io/json stops reporting, so that a further unknown field would go unseen.
const maxReportedFaults = 100

// decodePart decodes the fields that a type has, with their case as the API server wants it, and skips the others.
func decodePart[T any](raw []byte, into *T, prefix string) error {
	return documents.ExplainWrongType(strictjson.UnmarshalCaseSensitivePreserveInts(raw, into), prefix)
}

// isSet is true for a field that has a value other than null or an empty one.
func isSet(raw json.RawMessage) bool {
	switch strings.Join(strings.Fields(string(raw)), "") {
	case "", "null", "{}", "[]", `""`:
		return false
	}
	return true
}
