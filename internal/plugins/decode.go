package plugins

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	api "github.com/numascout/numascout/api/reporterplugin"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet/codec"
)

// answer is a plugin's response, decoded and validated. It never changes.
type answer struct {
	wire         []byte
	contribution codec.Contribution
	digest       [sha256.Size]byte
	// totalBytes is the contribution's size as JSON.
	totalBytes int
	// sharedBytes is that size without the zones and the node metrics.
	sharedBytes int
}

// decode reads an encoded GetReportContentResponse.
func decode(plugin string, wire []byte) (*answer, error) {
	if len(wire) > maxAnswerBytes {
		return nil, errTooLarge()
	}
	var response api.GetReportContentResponse
	if err := proto.Unmarshal(wire, &response); err != nil {
		return nil, err
	}
	var fields []*api.ReportField
	for _, content := range response.GetContent() {
		kind := content.GetGroupVersionKind()
		if kind.GetGroup() == cnr.Group && kind.GetVersion() == cnr.Version && kind.GetKind() == cnr.Kind {
			fields = append(fields, content.GetField()...)
		}
	}
	if len(fields) > maxFields {
		return nil, fmt.Errorf("the answer has %d fields, and the limit is %d", len(fields), maxFields)
	}
	c := codec.Contribution{Plugin: plugin}
	for _, field := range fields {
		if err := addField(&c, field); err != nil {
			return nil, fmt.Errorf("field %.40q of %s: %w", field.GetFieldName(), field.GetFieldType(), err)
		}
	}
	upgrade(&c)
	if err := validate(c); err != nil {
		return nil, err
	}
	// Repeated zones are merged once here, and not each time that the object is built.
	c.Status.TopologyZone = codec.MergeZones(nil, c.Status.TopologyZone)
	return measure(c, wire), nil
}

func measure(c codec.Contribution, wire []byte) *answer {
	text := plainjson.Encode(c)
	a := &answer{wire: wire, contribution: c, digest: sha256.Sum256(text), totalBytes: len(text)}
	c.Status.TopologyZone = nil
	c.Status.NodeMetricStatus = nil
	a.sharedBytes = len(plainjson.Encode(c))
	return a
}

// addField adds to what earlier fields of the same name gave. On a clash, the earlier field wins.
func addField(c *codec.Contribution, field *api.ReportField) error {
	value := field.GetValue()
	switch field.GetFieldType().String() + "." + field.GetFieldName() {
	case "Metadata.Labels":
		return addKeys(&c.Labels, value)
	case "Metadata.Annotations":
		return addKeys(&c.Annotations, value)
	case "Spec.NodeResourceProperties":
		return addItems(&c.Spec.NodeResourceProperties, value)
	case "Spec.Taints":
		return addItems(&c.Spec.Taints, value)
	case "Status.Conditions":
		return addItems(&c.Status.Conditions, value)
	case "Status.TopologyZone":
		return addItems(&c.Status.TopologyZone, value)
	case "Status.Resources":
		resources, err := parse[cnr.Resources](value)
		c.Status.Resources = codec.MergeResources(c.Status.Resources, resources)
		return err
	case "Status.NodeMetricStatus":
		metrics, err := parse[*cnr.NodeMetricStatus](value)
		c.Status.NodeMetricStatus = cmp.Or(c.Status.NodeMetricStatus, metrics)
		return err
	case "Status.TopologyPolicy":
		// Katalyst's kubelet plugin sends it, but only the agent may say what it is.
		_, err := parse[cnr.TopologyPolicy](value)
		return err
	default:
		return errors.New("there is no such field")
	}
}

func addItems[T any](list *[]T, value []byte) error {
	items, err := parse[[]T](value)
	*list = append(*list, items...)
	return err
}

func addKeys(keys *map[string]string, value []byte) error {
	merged := map[string]string{}
	if err := json.Unmarshal(value, &merged); err != nil || merged == nil {
		return err
	}
	maps.Copy(merged, *keys)
	*keys = merged
	return nil
}

func parse[T any](text []byte) (value T, err error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return value, fmt.Errorf("it is not JSON: %w", err)
	}
	// A quantity such as 1e-999999999 would take minutes to decode.
	if err := quantity.Check[T](text, maxQuantityLength); err != nil {
		return value, err
	}
	unknown, err := strictjson.UnmarshalStrict(text, &value)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	return value, err
}

// upgrade turns what Katalyst's plugins send into what the current CRD takes.
func upgrade(c *codec.Contribution) {
	// Katalyst's system plugin sends a nameless property in place of one that is turned off.
	c.Spec.NodeResourceProperties = slices.DeleteFunc(c.Spec.NodeResourceProperties, func(p cnr.Property) bool {
		return p.PropertyName == ""
	})
	// The reporter sets the times. Keeping a plugin's own times would make each of its answers a change.
	for i := range c.Status.Conditions {
		c.Status.Conditions[i].LastHeartbeatTime = metav1.Time{}
	}
	for i := range c.Spec.Taints {
		taint := &c.Spec.Taints[i]
		taint.TimeAdded = nil
		if taint.Effect == "NoScheduleForReclaimedTasks" { // before Katalyst v0.5.16
			taint.Effect = corev1.TaintEffectNoSchedule
			taint.QoSLevel = cnr.ReclaimedCores
		}
	}
}
