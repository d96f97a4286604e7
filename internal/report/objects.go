package report

import (
	"reflect"
	"slices"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// DesiredCNR is all that a CustomNodeResource is made from. Making it is left to whoever writes it, so that the
// small NodeResourceTopology does not wait for that, and a version that a burst supersedes is never made.
type DesiredCNR struct {
	input       cnrInput
	totals      *zoneTotals
	deviceZones codec.DeviceZonePlan
}

type cnrInput struct {
	node          kubelet.Node
	metrics       *cnr.NodeMetricStatus
	deviceZones   map[kubelet.Resource]cnr.ZoneType
	contributions []codec.Contribution
	// pluginAnswers is set only in the agent's last object.
	pluginAnswers string
}

// Object returns the object, or nil if d is nil.
func (d *DesiredCNR) Object() *cnr.CustomNodeResource { return d.Encode(new(codec.Encoder)) }

// Encode is Object for a caller that makes one version after another.
func (d *DesiredCNR) Encode(encoder *codec.Encoder) *cnr.CustomNodeResource {
	if d == nil {
		return nil
	}
	object := encoder.ToCNR(d.input.node, d.totals.numa, d.totals.unplaced)
	object.Status.NodeMetricStatus = d.input.metrics
	d.deviceZones.AddTo(object)
	codec.Merge(object, d.input.contributions)
	if d.input.pluginAnswers != "" {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, codec.PluginAnswersAnnotation, d.input.pluginAnswers)
	}
	return object
}

// zoneTotals is a node's ZoneTotals, which both objects need.
type zoneTotals struct {
	// node has only the fields from which the totals follow.
	node     kubelet.Node
	numa     []kubelet.ZoneTotals
	unplaced kubelet.ZoneTotals
	nrtZones nrtapi.ZoneList
}

// totalsOf returns last, which may be nil, if that is of the same hardware, configuration and allocations.
func totalsOf(node kubelet.Node, last *zoneTotals) *zoneTotals {
	node = kubelet.Node{Machine: node.Machine, Config: node.Config, Allocations: node.Allocations}
	if last != nil && reflect.DeepEqual(&node, &last.node) {
		return last
	}
	numa, unplaced := node.ZoneTotals()
	return &zoneTotals{node: node, numa: numa, unplaced: unplaced, nrtZones: nrt.Zones(node.Machine, numa)}
}

// objectCache holds the last desired objects. Most observations change neither of them, and an
// unchanged pointer tells the reporter that there is nothing to encode or compare.
type objectCache struct {
	totals *zoneTotals
	cnr    *DesiredCNR
	nrt    *nrtapi.NodeResourceTopology
}

// addObjects sets the report's desired objects, and returns the cache for the next Build. The
// free amounts are uncertain if they are stale, only an upper bound, or about to be left without an agent.
func (r *Report) addObjects(
	last objectCache, seen Observation, metrics *cnr.NodeMetricStatus, uncertain bool,
) objectCache {
	settings := seen.Settings
	if settings.Undecided {
		return objectCache{}
	}
	r.DeleteCNR = settings.CNROff
	r.DeleteNRT = settings.NRTOff
	totals := totalsOf(r.Node, last.totals)

	if !settings.CNROff && !seen.Stored.Pending {
		input := cnrInput{node: r.Node, metrics: metrics, deviceZones: settings.DeviceZones, contributions: seen.Plugins.Contributions}
		if seen.Stopping {
			input.pluginAnswers = seen.Plugins.Handover
		}
		r.CNR = last.cnr
		if r.CNR == nil || r.CNR.totals != totals || !reflect.DeepEqual(&input, &r.CNR.input) {
			r.CNR = &DesiredCNR{input, totals, codec.PlanDeviceZones(r.Node, settings.DeviceZones)}
		}
		r.Node.Conditions = withCondition(r.Node.Conditions, r.CNR.deviceZones.Omitted)
	}
	if !settings.NRTOff {
		r.NRT = r.desiredNRT(seen, totals.nrtZones, uncertain)
		if reflect.DeepEqual(r.NRT, last.nrt) {
			r.NRT = last.nrt
		}
	}
	return objectCache{totals: totals, cnr: r.CNR, nrt: r.NRT}
}

// withCondition returns a copy of the conditions in which replacement, if it is not zero, takes the
// place of the condition of its type.
func withCondition(conditions []kubelet.Condition, replacement kubelet.Condition) []kubelet.Condition {
	conditions = slices.Clone(conditions)
	for i := range conditions {
		if conditions[i].Type == replacement.Type {
			conditions[i] = replacement
		}
	}
	return conditions
}

// desiredNRT never offers more than is known to be free, because the object has no conditions with
// which to say that its figures are uncertain. A short outage of the kubelet keeps the last figures,
// so that a restart of the kubelet makes no node unschedulable.
func (r *Report) desiredNRT(seen Observation, zones nrtapi.ZoneList, uncertain bool) *nrtapi.NodeResourceTopology {
	// Before the first complete reading no object is created. One that exists may have missed admissions.
	switch {
	case !r.Initialized && seen.Stored.NRT == nil:
		return nil
	case !r.Initialized && r.Node.Allocations == nil:
		return nrt.WithNothingAvailable(seen.Stored.NRT)
	}
	object := nrt.FromNode(r.Node, zones, r.Counted, seen.Settings.InformerMode)
	if uncertain {
		return nrt.WithNothingAvailable(object)
	}
	return object
}
