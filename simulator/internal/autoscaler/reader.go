package autoscaler

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/placement"
)

// cachingReader is the default Reader. It converts only the pods that have changed since the last scan.
type cachingReader struct {
	placement.Reader
	last, current map[podVersion]*placement.Pod
}

type podVersion struct {
	uid             types.UID
	resourceVersion string
}

// startScan starts a new generation of the cache, which drops the pods that the last scan did not read.
func (r *cachingReader) startScan(pods int) {
	r.last, r.current = r.current, make(map[podVersion]*placement.Pod, pods)
}

// Pod returns the converted pod, from the last scan if its resource version is unchanged.
func (r *cachingReader) Pod(pod *corev1.Pod) *placement.Pod {
	version := podVersion{pod.UID, pod.ResourceVersion}
	converted := r.last[version]
	if converted == nil {
		converted = new(r.Read(pod))
	}
	r.current[version] = converted
	return converted
}

func (r *cachingReader) Node(node *corev1.Node) placement.NodeFacts { return placement.FactsOf(node) }
