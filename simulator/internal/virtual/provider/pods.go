package provider

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// podCache keeps the pods as the guard reads them, so that each snapshot costs little more than what has changed.
type podCache struct {
	reader quotaguard.PodReader
	// pods holds each pod from its first snapshot until it changes.
	pods map[*state.Pod]*quotaguard.Pod
	// pending and running hold a pod of each class in that state, which stands for all of them.
	pending, running state.ClassCache[*quotaguard.Pod]
}

// follow subscribes the cache to a state's changes.
func (c *podCache) follow(events *state.Events) {
	c.pods = map[*state.Pod]*quotaguard.Pod{}
	forget := func(p *state.Pod) { delete(c.pods, p) }
	events.PodQueued.Subscribe(forget)
	events.PodMarkedPending.Subscribe(forget)
	events.PodBound.Subscribe(forget)
	events.PodDeleted.Subscribe(func(p state.PodDeletion) { forget(p.Pod) })
}

func (c *podCache) read(p *state.Pod) *quotaguard.Pod {
	read := c.pods[p]
	if read != nil {
		return read
	}
	switch {
	case p.Node == nil:
		read = c.reader.ReadReplica(&p.Pod, c.readPending(p.Class))
	case p.IsDaemon():
		read, _ = c.reader.Read(&p.Pod) // it has not finished
	default:
		read = c.reader.ReadReplica(&p.Pod, c.readRunning(p.Class))
	}
	c.pods[p] = read
	return read
}

// readPending returns a pod of a class for which the scheduler has found no node.
func (c *podCache) readPending(class *state.PodClass) *quotaguard.Pod {
	return c.pending.Get(class, func(class *state.PodClass) *quotaguard.Pod {
		object := *class.Pod
		object.Status.Conditions = state.Unschedulable
		read, _ := c.reader.Read(&object) // it has not finished
		return read
	})
}

// readRunning returns a pod of a class that runs on an unlisted node.
func (c *podCache) readRunning(class *state.PodClass) *quotaguard.Pod {
	return c.running.Get(class, func(class *state.PodClass) *quotaguard.Pod {
		object := *class.Pod
		object.Spec.NodeName = "unlisted"
		object.Status.Phase = corev1.PodRunning
		read, _ := c.reader.Read(&object) // it has not finished
		return read
	})
}
