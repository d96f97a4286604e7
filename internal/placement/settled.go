package placement

import "github.com/numascout/numascout/kubelet/admission"

// SettledOutlook returns the outlook of a made-up node, on which nothing is under way.
func SettledOutlook(node *admission.Node) *Outlook { return &Outlook{states: []*admission.Node{node}} }
