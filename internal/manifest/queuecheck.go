package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
)

// queuePlatforms lists the platforms that have queues.
var queuePlatforms = [...]struct {
	// name says, in a warning, what is lost without the queues.
	name string
	// key is the label or annotation by which a workload names its queue.
	key string
	// apiGroup is the API group of the queues, and kinds names their kinds in a warning.
	apiGroup, kinds string
}{
	{"Kueue's admission", queues.QueueLabel, "kueue.x-k8s.io", "ClusterQueue or LocalQueue"},
	{"Volcano's limit", queues.VolcanoQueueAnnotation, "scheduling.volcano.sh", "Queue of Volcano"},
	{"KAI's limit", queues.KAIQueueLabel, "scheduling.run.ai", "Queue of KAI"},
}

// QueueCheck detects workloads that name a queue when the files define no queue of that platform at all. Such workloads
// would silently run as if nothing limited them. The zero value is ready to use.
type QueueCheck struct {
	// platforms is indexed like queuePlatforms.
	platforms [len(queuePlatforms)]struct {
		// firstUser describes the first workload that names a queue, with its file and line.
		firstUser string
		hasQueues bool
	}
	// firstNonJob describes the first workload that names a Kueue queue and is neither a Job nor a CronJob.
	firstNonJob string
	// kueueConfig is Kueue's Configuration, if one has been observed.
	kueueConfig *kueue.Configuration
}

// Observe records whether an object is a queue or names one. Call it for every object before calling Warnings.
func (c *QueueCheck) Observe(o *Object) {
	createsPods := o.Kind == "Pod" || workload.KindOf(o.GroupVersionKind) != nil
	for i, platform := range queuePlatforms {
		seen := &c.platforms[i]
		if o.Group == platform.apiGroup && strings.HasSuffix(o.Kind, "Queue") {
			seen.hasQueues = true
		}
		if createsPods && seen.firstUser == "" && o.mentions(platform.key) {
			seen.firstUser = fmt.Sprintf("%s: %s %s", o.Location(), o.Kind, o.Name)
		}
	}
	if createsPods && o.Group != batchv1.GroupName && c.firstNonJob == "" && o.mentions(queues.QueueLabel) {
		c.firstNonJob = fmt.Sprintf("%s: %s %s", o.Location(), o.Kind, o.Name)
	}
	found, _ := o.KueueConfiguration() // whoever uses an invalid one reports it
	c.kueueConfig = cmp.Or(found, c.kueueConfig)
}

// mentions reports whether a label or an annotation is set anywhere in the object.
func (o *Object) mentions(key string) bool { return bytes.Contains(o.JSON, []byte(`"`+key+`":`)) }

// NotIntegrated describes a queued workload that Kueue would not manage, because a Configuration without integrations
// covers only Jobs. It returns "" if there is none. fallback holds if no Configuration has been observed, and may be
// nil.
func (c *QueueCheck) NotIntegrated(fallback *kueue.Configuration) string {
	config := cmp.Or(c.kueueConfig, fallback)
	if config == nil || config.Document == nil || config.Document.Field("integrations", "frameworks") != nil {
		return ""
	}
	return c.firstNonJob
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
