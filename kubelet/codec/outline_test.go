package codec

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/numascout/numascout/kubelet"
)

func readOutline(t failer, node, earlier kubelet.Node, earlierDigest Digest) (kubelet.Node, Digest) {
	var outline Outline
	if err := json.Unmarshal([]byte(jsonText(ToCNR(node))), &outline); err != nil {
		t.Fatal(err)
	}
	read, digest, err := outline.Read(&earlier, earlierDigest)
	if err != nil {
		t.Fatal(err)
	}
	return read, digest
}

// forAdmission leaves out what an outline does.
func forAdmission(node kubelet.Node) kubelet.Node {
	node.Findings, node.FindingsOmitted, node.Rejections = nil, 0, nil
	node.Coverage, node.DRA, node.Machine.InstructionSets = kubelet.Coverage{}, kubelet.DRA{}, nil
	node.Setup, node.Kernel = "", kubelet.Kernel{}
	for i := range node.Machine.PCI {
		node.Machine.PCI[i].Driver, node.Machine.PCI[i].Interfaces = "", nil
	}
	for i := range node.Conditions {
		node.Conditions[i].Message = ""
	}
	return node
}

func TestAnOutlineIsReadLikeTheWholeObjectWhateverCameBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := drawNode(t)
		earlier, digest := readOutline(t, node, kubelet.Node{}, Digest{})
		change := rapid.SampledFrom([]string{"status", "allocations", "policy", "everything"}).Draw(t, "what changes")
		switch change {
		case "status":
			node.Findings, node.Conditions, node.Taints = nil, nil, []kubelet.TaintKey{kubelet.TaintStale}
		case "allocations":
			node.Allocations = drawAllocations(t, node.Machine)
		case "policy":
			node.Config.Policy = kubelet.PolicyNone
		case "everything":
			node = drawNode(t)
		}
		read, _ := readOutline(t, node, earlier, digest)
		same(t, forAdmission(readBack(t, ToCNR(node))), read)
		if change == "status" && read.Allocations != earlier.Allocations {
			t.Error("allocations that have not changed were decoded again")
		}
	})
}
