package podresources

import (
	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// wireCodec sends the empty request that both calls take, and leaves the reply encoded, in a *[]byte.
type wireCodec struct{}

func (wireCodec) Name() string                         { return "proto" }
func (wireCodec) Marshal(any) (mem.BufferSlice, error) { return nil, nil }

func (wireCodec) Unmarshal(data mem.BufferSlice, into any) error {
	*into.(*[]byte) = data.Materialize()
	return nil
}

// digest hashes an encoded message without regard to the order of its repeated fields, which the
// kubelet shuffles on every call. It allocates nothing, so an idle poll costs little.
func digest(wire []byte, message protoreflect.MessageDescriptor) (sum uint64) {
	fields := message.Fields()
	for len(wire) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(wire)
		if tagSize < 0 {
			return sum + xxhash.Sum64(wire)
		}
		size := protowire.ConsumeFieldValue(number, wireType, wire[tagSize:])
		if size < 0 {
			return sum + xxhash.Sum64(wire)
		}
		value := wire[tagSize : tagSize+size]
		wire = wire[tagSize+size:]

		field := fields.ByNumber(number)
		if field == nil || wireType != protowire.BytesType || field.Kind() == protoreflect.StringKind {
			sum += scramble(xxhash.Sum64(value), number)
			continue
		}
		payload, _ := protowire.ConsumeBytes(value)
		if field.Kind() == protoreflect.MessageKind {
			sum += scramble(digest(payload, field.Message()), number)
			continue
		}
		for len(payload) > 0 { // packed CPU ids
			id, size := protowire.ConsumeVarint(payload)
			if size < 0 {
				return sum + xxhash.Sum64(payload)
			}
			sum, payload = sum+scramble(id, number), payload[size:]
		}
	}
	return sum
}

// scramble keeps a value that moves from one part of a message to another from leaving the sum as it was.
func scramble(value uint64, number protowire.Number) uint64 {
	var buffer [12]byte
	return xxhash.Sum64(protowire.AppendFixed32(protowire.AppendFixed64(buffer[:0], value), uint32(number)))
}
