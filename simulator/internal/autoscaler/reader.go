package autoscaler

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/placement"
)

// cachingReader converts only the pods that have changed since the last scan.
type cachingReader struct {
	placement.Reader
	last map[podVersion]*placement.Pod
}

type podVersion struct {
	uid             types.UID
	resourceVersion string
}

// convert converts a view's pods and nodes. It reuses each pod of the last view whose resource version is unchanged.
func (r *cachingReader) convert(view *View) *Converted {
	converted := &Converted{}
	current := make(map[podVersion]*placement.Pod, len(view.Pods))
	for _, pod := range view.Pods {
		version := podVersion{pod.UID, pod.ResourceVersion}
		read := r.last[version]
		if read == nil {
			read = new(r.Read(pod))
		}
		current[version] = read
		converted.Pods = append(converted.Pods, read)
	}
	r.last = current
	for _, node := range view.Nodes {
		converted.Nodes = append(converted.Nodes, placement.FactsOf(node))
	}
	return converted
}
