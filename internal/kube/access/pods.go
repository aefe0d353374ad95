package access

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/quotaguard"
)

// podStore is the watch.Store that keeps the pods in a quotaguard.State. A finished pod arrives as a nil item, and is
// treated as deleted.
type podStore struct {
	reader quotaguard.PodReader
	state  quotaguard.State
}

// read reduces a pod to what the guard keeps of it, or to nil if it has finished.
func (s *podStore) read(pod *corev1.Pod) *quotaguard.Pod {
	read, _ := s.reader.Read(pod)
	return read
}

func (s *podStore) Update(key types.NamespacedName, pod *quotaguard.Pod) {
	if pod == nil {
		s.Delete(key)
		return
	}
	s.state.UpdatePod(pod)
}

func (s *podStore) Delete(key types.NamespacedName) { s.state.DeletePod(key.Namespace, key.Name) }

func (s *podStore) Replace(pods iter.Seq2[types.NamespacedName, *quotaguard.Pod]) {
	var live []*quotaguard.Pod
	for _, pod := range pods {
		if pod != nil {
			live = append(live, pod)
		}
	}
	s.state.ReplacePods(live)
}
