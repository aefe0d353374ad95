package state

// Event is one kind of change. Its handlers are called at once after the change, in the order of subscription.
type Event[T any] struct{ handlers []func(T) }

// Subscribe adds a handler.
func (e *Event[T]) Subscribe(handler func(T)) { e.handlers = append(e.handlers, handler) }

func (e *Event[T]) emit(value T) {
	for _, handle := range e.handlers {
		handle(value)
	}
}

// Events is every kind of change that a State announces.
type Events struct {
	// PodCreated is for each new pod. PodQueued follows, or PodBound for one that is created on its node.
	PodCreated Event[*Pod]
	// PodQueued is for a pod that has entered Pending, as a new pod or with a new class.
	PodQueued Event[*Pod]
	// PodMarkedPending is for a queued pod that the scheduler has found no node for.
	PodMarkedPending Event[*Pod]
	PodWaitChanged   Event[*Pod]
	PodBound         Event[*Pod]
	PodDeleted       Event[PodDeletion]

	// ClassQueued is for a class that has got its first pending pod, and ClassDrained for one that has lost its last.
	ClassQueued, ClassDrained Event[*PodClass]

	NodesOrdered Event[NodeOrder]
	// NodeUpdated is for a node that has registered or got other taints. NodeRegistered follows in the first case.
	NodeUpdated, NodeRegistered Event[*Node]
	// NodeCandidacyChanged is for scale-down's soft taint, which only affects where the next pod would rather go.
	NodeCandidacyChanged Event[*Node]
	// NodeDeleted comes before the events of the pods that go with the node.
	NodeDeleted Event[*Node]

	DaemonSetChanged Event[DaemonSetChange]
	PolicyChanged    Event[PolicyChange]
}
