package agent

import (
	"context"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporter"
)

// storedSource reads what an earlier agent published, from the reporter's watches.
type storedSource struct {
	objects  *reporter.Reporter
	hasTried bool
	hasCNR   bool
	// nrt is the version that the readings hold.
	nrt *kube.Object
}

func newStoredSource(env environment) (source, error) {
	return &storedSource{objects: env.objects}, nil
}

// run has nothing to do, because the reporter wakes the loop when its watches first answer.
func (*storedSource) run(context.Context) {}

func (s *storedSource) tried() bool { return s.hasTried }

func (s *storedSource) update(_ context.Context, r *readings) bool {
	cnrChanged := s.updateCNR(r)
	nrtChanged := s.updateNRT(r)
	return cnrChanged || nrtChanged
}

// updateCNR reads the CustomNodeResource once. After that, the agent's own State is newer.
func (s *storedSource) updateCNR(r *readings) bool {
	if s.hasCNR {
		return false
	}
	stored := s.objects.CNR.Stored()
	s.hasTried = stored.Tried()
	s.hasCNR = stored.Synced
	r.Stored.Pending = !stored.Synced
	if !stored.Synced || len(stored.Items) == 0 {
		return stored.Synced
	}
	object, _ := reporter.ParseCNR(stored.Items[0])
	node, err := codec.FromCNR(object)
	// An object that is another producer's, or of a newer format, has nothing to resume.
	if err == nil {
		node.Allocations = nil // They are large, and are always read from the kubelet.
		r.Stored.Node = &node
		r.Stored.NodeMetrics = object.Status.NodeMetricStatus
		r.Stored.PluginAnswers = object.Annotations[codec.PluginAnswersAnnotation]
	}
	return true
}

// updateNRT follows our NodeResourceTopology until the first complete reading of the kubelet.
func (s *storedSource) updateNRT(r *readings) bool {
	if r.report.Initialized {
		s.nrt = nil
		r.Stored.NRT = nil
		return false
	}
	var ours *kube.Object
	if items := s.objects.NRT.Stored().Items; len(items) > 0 && items[0].Labels[codec.ManagedLabel] == "true" {
		ours = items[0]
	}
	if ours == s.nrt {
		return false
	}
	s.nrt = ours
	r.Stored.NRT = nil
	if ours != nil {
		r.Stored.NRT = reporter.ParseNRT(ours)
	}
	return true
}

// describe adds nothing, because the status has the objects themselves.
func (*storedSource) describe(*readings, *debug.Status) {}
