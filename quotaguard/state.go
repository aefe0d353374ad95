package quotaguard

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
)

// maxChanges is how many new pods a State holds before it applies them, which leaves little for Fill to do.
const maxChanges = 256

// State keeps a cluster's pods up to date from watch events, so that evaluating a
// snapshot costs what has changed since the last one. The verdict is the same as with
// Snapshot.Pods. The zero value is ready, and safe for concurrent use.
type State struct {
	mu   sync.Mutex
	pods map[types.NamespacedName]*Pod
	// index is as of the last Fill. added and removed hold the changes since.
	index   *podIndex
	added   []*Pod
	removed sets.Set[*Pod]

	// These cache results of the last evaluation, for the next to reuse.
	quotas  atomic.Pointer[parsedQuotas]
	nodes   atomic.Pointer[nodeLists]
	usage   atomic.Pointer[usage]
	devices atomic.Pointer[dra.Index]
	flags   atomic.Pointer[parsedFlags]
}

type parsedFlags struct {
	from    []string
	options *caoptions.Options
	err     error
}

// UpdatePod adds a pod, in place of any that has its name. A proposed pod belongs in Snapshot.Pods instead.
func (s *State) UpdatePod(pod *Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.update(pod)
}

// DeletePod removes a pod that has been deleted or has finished.
func (s *State) DeletePod(namespace, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delete(types.NamespacedName{Namespace: namespace, Name: name})
}

// ReplacePods starts afresh from a full list, as after a broken watch.
func (s *State) ReplacePods(pods []*Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = make(map[types.NamespacedName]*Pod, len(pods))
	for _, pod := range pods {
		s.pods[pod.key()] = pod
	}
	isReplaced := func(pod *Pod) bool { return s.pods[pod.key()] != pod }
	s.index = nil
	s.added = slices.DeleteFunc(slices.Clone(pods), isReplaced)
	s.removed = nil
	s.applyChanges()
}

// Fill gives a snapshot the pods as they are now, beside any in its own Pods. Later
// events do not reach it. Its Nodes, group specs, Quotas and Namespaces are read again only if
// they are other objects or slices than the last snapshot's, so they must never be changed in place.
func (s *State) Fill(snapshot *Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applyChanges()
	snapshot.state, snapshot.statePods = s, s.index
}

func (s *State) update(pod *Pod) {
	key := pod.key()
	if s.pods[key] == pod {
		return
	}
	s.delete(key)
	// A pod that comes back must not cancel out against its own removal.
	if s.removed.Has(pod) || len(s.added) >= maxChanges {
		s.applyChanges()
		if last := s.usage.Load(); last != nil {
			s.usage.Store(last.update(s.index, last.payerOn))
		}
	}
	if s.pods == nil {
		s.pods = map[types.NamespacedName]*Pod{}
		s.removed = sets.New[*Pod]()
	}
	s.pods[key] = pod
	s.added = append(s.added, pod)
}

func (s *State) delete(key types.NamespacedName) {
	if old := s.pods[key]; old != nil {
		delete(s.pods, key)
		s.removed.Insert(old)
	}
}

// applyChanges moves the added and removed pods into the index. The caller must hold s.mu.
func (s *State) applyChanges() {
	// The index has never seen a pod that came and went.
	added := slices.DeleteFunc(s.added, func(pod *Pod) bool {
		cameAndWent := s.removed.Has(pod)
		s.removed.Delete(pod)
		return cameAndWent
	})
	s.index = s.index.with(added, s.removed)
	s.added = nil
	s.removed = sets.New[*Pod]()
}

// parseQuotas returns a snapshot's parsed quotas, cached until its Quotas or Namespaces are other slices.
// Here and below, a nil State caches nothing.
func (s *State) parseQuotas(snapshot *Snapshot) *parsedQuotas {
	if s == nil {
		return parseQuotas(snapshot)
	}
	last := s.quotas.Load()
	if last != nil && isSameSlice(last.fromQuotas, snapshot.Quotas) &&
		isSameSlice(last.fromNamespaces, snapshot.Namespaces) {
		return last
	}
	parsed := parseQuotas(snapshot)
	s.quotas.Store(parsed)
	return parsed
}

// parseFlags returns cluster-autoscaler's parsed flags, cached until they change.
func (s *State) parseFlags(flags []string) (*caoptions.Options, error) {
	if s == nil {
		return caoptions.Parse(flags)
	}
	last := s.flags.Load()
	if last == nil || !slices.Equal(last.from, flags) {
		last = &parsedFlags{from: slices.Clone(flags)}
		last.options, last.err = caoptions.Parse(flags)
		s.flags.Store(last)
	}
	return last.options, last.err
}

// indexDevices indexes a snapshot's DRA objects. It reuses the evaluated selectors until the DeviceClasses change.
func (s *State) indexDevices(snapshot *Snapshot) *dra.Index {
	if s == nil {
		return dra.NewIndex(snapshot.Devices, nil)
	}
	var classes *dra.Classes
	if last := s.devices.Load(); last != nil && isSameSlice(last.DeviceClasses, snapshot.Devices.DeviceClasses) {
		classes = last.Classes
	}
	index := dra.NewIndex(snapshot.Devices, classes)
	s.devices.Store(index)
	return index
}

// isSameSlice reports whether two slices are the same memory, and not merely equal.
func isSameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// lastNodes returns what the last evaluation passed to keepNodes.
func (s *State) lastNodes() nodeLists {
	if s == nil {
		return nil
	}
	return ptr.Deref(s.nodes.Load(), nil)
}

func (s *State) keepNodes(lists nodeLists) {
	if s != nil {
		s.nodes.Store(&lists)
	}
}

// countUsage counts the pods that take room on nodes. It counts again only the nodes that have changed.
func (s *State) countUsage(pods *podIndex, p *payers) *usage {
	if s == nil {
		return noUsage.update(pods, p.ofNode)
	}
	counted := cmp.Or(s.usage.Load(), noUsage).update(pods, p.ofNode)
	s.usage.Store(counted)
	return counted
}
