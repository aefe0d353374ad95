package manifest

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
)

// queuePlatforms lists the platforms with queues: the key by which a workload names one, and the queues' API group.
var queuePlatforms = [...]struct{ name, key, apiGroup, kinds string }{
	{"Kueue's admission", queues.QueueLabel, "kueue.x-k8s.io", "ClusterQueue or LocalQueue"},
	{"Volcano's limit", queues.VolcanoQueueAnnotation, "scheduling.volcano.sh", "Queue of Volcano"},
	{"KAI's limit", queues.KAIQueueLabel, "scheduling.run.ai", "Queue of KAI"},
}

// QueueCheck finds workloads that name a queue of a platform of which the files have no queue at all. Without the
// check, they would run as if nothing limited them. The zero value is ready.
type QueueCheck struct {
	platforms [len(queuePlatforms)]struct {
		// firstUser names the first workload that names a queue, and its place in the files.
		firstUser string
		hasQueues bool
	}
}

// Observe takes each object of the files.
func (c *QueueCheck) Observe(o *Object) {
	makesPods := o.Kind == "Pod" || workload.KindOf(o.GroupVersionKind) != nil
	for i, platform := range queuePlatforms {
		seen := &c.platforms[i]
		if o.Group == platform.apiGroup && strings.HasSuffix(o.Kind, "Queue") {
			seen.hasQueues = true
		}
		if makesPods && seen.firstUser == "" && bytes.Contains(o.JSON, []byte(`"`+platform.key+`":`)) {
			seen.firstUser = fmt.Sprintf("%s: %s %s", o.Place(), o.Kind, o.Name)
		}
	}
}

// Warnings returns one warning for each platform whose queues are missing.
func (c *QueueCheck) Warnings() (warnings []string) {
	for i, platform := range queuePlatforms {
		if seen := c.platforms[i]; seen.firstUser != "" && !seen.hasQueues {
			const format = "%s names a queue, but the files have no %s, so %s is left out"
			warnings = append(warnings, fmt.Sprintf(format, seen.firstUser, platform.kinds, platform.name))
		}
	}
	return warnings
}
