package podresources

import (
	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// This file keeps the Client from decoding what has not changed. Nearly every poll brings the same
// replies as the last one, but the kubelet shuffles their lists, so the bytes cannot be compared.
// We compare a digest that ignores order instead. BenchmarkList shows the gain over decoding each
// reply and comparing the results.

// listReply is a decoded reply to List.
type listReply struct {
	message *api.ListPodResourcesResponse
	digest  uint64
	// pods has each pod of the message, by the digest of its encoding.
	pods map[uint64]*decodedPod
	// converted has the message's pods in our own form.
	converted []*convertedPod
}

type decodedPod struct {
	message *api.PodResources
	convertedPod
}

// next returns the reply that wire encodes. It decodes only the pods that r lacks, and returns r
// itself if nothing has changed.
func (r listReply) next(wire []byte) (listReply, error) {
	type field struct {
		wire   []byte
		digest uint64
	}
	descriptor := r.message.ProtoReflect().Descriptor()
	fields := make([]field, 0, len(r.pods)+1)
	var sum uint64
	for len(wire) > 0 {
		// Each top-level field is, on its own, the encoding of a reply with one pod.
		_, _, size := protowire.ConsumeField(wire)
		if size < 0 {
			return r, protowire.ParseError(size)
		}
		f := field{wire[:size], digest(wire[:size], descriptor)}
		fields = append(fields, f)
		sum += f.digest
		wire = wire[size:]
	}
	if r.message != nil && sum == r.digest {
		return r, nil
	}

	next := listReply{
		message:   &api.ListPodResourcesResponse{PodResources: make([]*api.PodResources, 0, len(fields))},
		digest:    sum,
		pods:      make(map[uint64]*decodedPod, len(fields)),
		converted: make([]*convertedPod, 0, len(fields)),
	}
	for _, f := range fields {
		pod := r.pods[f.digest]
		if pod == nil {
			var single api.ListPodResourcesResponse
			if err := proto.Unmarshal(f.wire, &single); err != nil {
				return r, err
			}
			if len(single.GetPodResources()) == 0 {
				continue // a field of a later version of the API
			}
			dropRepeatedClaims(&single)
			message := single.GetPodResources()[0]
			pod = &decodedPod{message, convertPod(message)}
		}
		next.pods[f.digest] = pod
		next.message.PodResources = append(next.message.PodResources, pod.message)
		next.converted = append(next.converted, &pod.convertedPod)
	}
	return next, nil
}

// allocatableReply is a decoded reply to GetAllocatableResources.
type allocatableReply struct {
	message *api.AllocatableResourcesResponse
	digest  uint64
}

// next returns the reply that wire encodes, which is r itself if nothing has changed.
func (r allocatableReply) next(wire []byte) (allocatableReply, error) {
	sum := digest(wire, r.message.ProtoReflect().Descriptor())
	if r.message != nil && sum == r.digest {
		return r, nil
	}
	next := allocatableReply{message: &api.AllocatableResourcesResponse{}, digest: sum}
	return next, proto.Unmarshal(wire, next.message)
}

// wireCodec sends the empty request that both calls take, and leaves the reply encoded, in a *[]byte.
type wireCodec struct{}

func (wireCodec) Name() string                         { return "proto" }
func (wireCodec) Marshal(any) (mem.BufferSlice, error) { return nil, nil }

func (wireCodec) Unmarshal(data mem.BufferSlice, into any) error {
	*into.(*[]byte) = data.Materialize()
	return nil
}

// digest hashes an encoded message without regard to the order of its repeated fields. It
// allocates nothing.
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
			sum += scramble(id, number)
			payload = payload[size:]
		}
	}
	return sum
}

// scramble hashes a value with its field number before it is added to a sum. Without that, moving a
// CPU id from one container to another would leave the sum unchanged.
func scramble(value uint64, number protowire.Number) uint64 {
	var buffer [12]byte
	return xxhash.Sum64(protowire.AppendFixed32(protowire.AppendFixed64(buffer[:0], value), uint32(number)))
}
