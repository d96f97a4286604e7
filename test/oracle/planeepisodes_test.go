//go:build linux && !next

package oracle

import corev1 "k8s.io/api/core/v1"

// episodes are the cases that the seeds draw too seldom. Each is played on one empty node.
func episodes() []func(*planeCluster) {
	return []func(*planeCluster){exceedQuota, replaceUnreadyPod, rollOutByPreempting, rollOutUnderAutoscaler, scaleOneRevision}
}

// playEpisode applies every manifest as it is, whatever the advice.
func (p *controlPlane) playEpisode(index int) {
	c := p.newCluster(-1 - index)
	c.addNode("a", c.drawMachine())
	c.settle()
	episodes()[index](c)
	c.clear()
}

// oneCPUEach returns a Deployment with the default strategy, which can fill any node to its last CPU.
func oneCPUEach(name string, replicas int) app {
	return app{Kind: deployment, Name: name, Replicas: replicas, Revision: 1, Pod: appPod{MilliCPU: 1000, MemoryMiB: 64}}
}

func exceedQuota(c *planeCluster) {
	c.addQuota(corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceRequestsCPU: countQuantity(2)}})
	c.settle()
	c.fit("create", oneCPUEach("web", 3))
}

// replaceUnreadyPod stalls, since the controller keeps even a pod that is not ready until its successor is.
func replaceUnreadyPod(c *planeCluster) {
	broken := oneCPUEach("broken", 1)
	c.fit("create", oneCPUEach("filler", c.allocatableCPUs()-1))
	c.fit("create", broken)
	c.makeUnready(c.podsOf(broken))
	broken.Revision++
	c.fit("roll out equal pods of", broken)
}

// rollOutByPreempting has no room to surge, and goes through at the cost of another workload.
func rollOutByPreempting(c *planeCluster) {
	important := oneCPUEach("important", 1)
	important.Pod.PriorityClass = highPriority
	c.fit("create", oneCPUEach("filler", c.allocatableCPUs()-1))
	c.fit("create", important)
	important.Revision++
	c.fit("roll out equal pods of", important)
}

// rollOutUnderAutoscaler goes through, since the default maxUnavailable is a quarter of the live count.
func rollOutUnderAutoscaler(c *planeCluster) {
	web := oneCPUEach("web", c.allocatableCPUs())
	c.fit("create", web)
	web.Revision++
	web.OmitsReplicas = true
	c.fit("roll out equal pods of", web)
}

// scaleOneRevision stalls, since the added pod is of the same revision as the first, and only their node has room.
// The dry run gives the plugin a pod whose selector has the value of matchLabelKeys merged in.
func scaleOneRevision(c *planeCluster) {
	c.user = c.access.Creator
	c.fit("create", oneCPUEach("filler", c.allocatableCPUs()))
	c.addNode("a", c.drawMachine())
	c.settle()
	web := oneCPUEach("web", 1)
	web.Pod.SpreadBy, web.Pod.SpreadsEachRevision = corev1.LabelHostname, true
	c.fit("create", web)
	web.Replicas++
	c.fit("scale", web)
}
