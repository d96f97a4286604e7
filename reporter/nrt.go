package reporter

import (
	"encoding/json"
	"maps"

	api "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
)

// nrtPlanner plans the writes of a NodeResourceTopology, whose content is all ours.
type nrtPlanner struct{}

// nrtContent is the top-level fields of the object.
type nrtContent struct {
	TopologyPolicies []string          `json:"topologyPolicies,omitempty"`
	Zones            api.ZoneList      `json:"zones"`
	Attributes       api.AttributeList `json:"attributes,omitempty"`
}

func parseNRT(stored *kube.Object) (content nrtContent) {
	_ = json.Unmarshal(quantity.Tame[nrtContent](stored.JSON), &content) // the CRD has checked all of it
	return content
}

func (nrtPlanner) Create(want *Want[api.NodeResourceTopology]) []byte {
	created := *want.Object()
	created.OwnerReferences = ownedBy(nil, created.Name, want.NodeUID)
	return kubelet.JSON(created)
}

func (nrtPlanner) Patches(stored *kube.Object, want *Want[api.NodeResourceTopology]) []request {
	wanted, target := want.Object(), metadataOf(stored.ObjectMeta)
	maps.Copy(target.Labels, wanted.Labels)
	// Left by a producer before us, it would never match the scheduler's pods again.
	delete(target.Annotations, podfingerprint.Annotation)
	target.OwnerReferences = ownedBy(target.OwnerReferences, wanted.Name, want.NodeUID)
	patch := request{
		verb:     verbPatch,
		metadata: changedMembers(metadataOf(stored.ObjectMeta), target),
		body:     changedMembers(parseNRT(stored), nrtContent{wanted.TopologyPolicies, wanted.Zones, wanted.Attributes}),
	}
	if patch.metadata == nil && patch.body == nil {
		return nil
	}
	return []request{patch}
}

func (nrtPlanner) HasForeignZones(stored *kube.Object) bool { return len(parseNRT(stored).Zones) > 0 }

func (nrtPlanner) Adapt(error) bool { return false }

func (nrtPlanner) Forget() {}
