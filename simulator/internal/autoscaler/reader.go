package autoscaler

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/placement"
)

// cachingReader reads only the pods that have changed since the last scan.
type cachingReader struct {
	placement.Reader
	last, current map[podVersion]*placement.Pod
}

type podVersion struct {
	uid             types.UID
	resourceVersion string
}

func (r *cachingReader) startScan(pods int) {
	r.last, r.current = r.current, make(map[podVersion]*placement.Pod, pods)
}

func (r *cachingReader) Pod(pod *corev1.Pod) *placement.Pod {
	version := podVersion{pod.UID, pod.ResourceVersion}
	if r.current[version] = r.last[version]; r.current[version] == nil {
		r.current[version] = new(r.Read(pod))
	}
	return r.current[version]
}

func (r *cachingReader) Node(node *corev1.Node) placement.NodeFacts { return placement.FactsOf(node) }
