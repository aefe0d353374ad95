package trace

import (
	"math"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
)

// maxEndSkew is by how many seconds the run times of a job's parts may differ while they still count as ending
// together. Slurm records each part's end by itself.
const maxEndSkew = 60

// heterogeneousJobs tracks the rows of Slurm's heterogeneous jobs, so that the parts of each can be joined.
type heterogeneousJobs struct {
	// namespaces holds the namespace of each job's first part, by the job's id.
	namespaces map[string]string
	// runCounts holds how many rows each part has had. A requeued job has one for each time that it ran.
	runCounts map[partKey]int
	// rows holds the index of each run in the collector's rows.
	rows map[runKey]int
}

// partKey identifies one part of a heterogeneous job.
type partKey struct{ job, namespace, part string }

// runKey identifies one run of a heterogeneous job's parts in one namespace. Runs are numbered from 0.
type runKey struct {
	job, namespace string
	run            int
}

func newHeterogeneousJobs() heterogeneousJobs {
	return heterogeneousJobs{namespaces: map[string]string{}, runCounts: map[partKey]int{}, rows: map[runKey]int{}}
}

// addPart adds a row that is a part of the heterogeneous job jobID, and joins it with the earlier parts of the same
// run. partID tells the job's parts apart. Parts of different tenants stay separate jobs, since a job has one
// namespace.
func (c *collector) addPart(r row, tenantName, jobName, jobID, partID string) error {
	if err := c.add(r, tenantName, jobName); err != nil {
		return err
	}
	last := len(c.rows) - 1
	added := c.rows[last]
	// Copy the strings, because a cell would keep its whole line in memory.
	part := partKey{job: strings.Clone(jobID), namespace: added.Namespace, part: strings.Clone(partID)}
	known := c.heterogeneous
	if namespace, found := known.namespaces[part.job]; !found {
		known.namespaces[part.job] = part.namespace
	} else if namespace != part.namespace {
		c.addFinding(support.PartsOfSeveralTenants, "job "+jobID)
	}

	run := runKey{job: part.job, namespace: part.namespace, run: known.runCounts[part]}
	known.runCounts[part]++
	index, found := known.rows[run]
	if !found {
		known.rows[run] = last
		return nil
	}
	c.rows = c.rows[:last]
	whole := &c.rows[index]
	if whole.Pods+added.Pods > maxPods {
		return c.errorAt(r.line, "", "the parts of job %s have more than %d nodes, which is the limit", jobID, maxPods)
	}
	if !whole.endsWith(&added) {
		c.addFinding(support.PartsThatEndApart, "job "+jobID)
	}
	whole.join(&added)
	return nil
}

// endsWith reports whether two parts ran for about the same time, or have both not ended.
func (r *row) endsWith(other *row) bool {
	runTime := func(part *row) float64 { return orElse(part.duration, part.end-orElse(part.start, part.submit)) }
	own, others := runTime(r), runTime(other)
	return math.Abs(own-others) <= maxEndSkew || (math.IsNaN(own) && math.IsNaN(others))
}

// join adds a part to the row's job, which is then submitted once all its parts are, and runs as long as the longest.
func (r *row) join(part *row) {
	r.Parts = append(r.AllParts(), part.AllParts()...)
	r.Pods += part.Pods
	r.GPUs += part.GPUs
	r.MilliCPU = 0
	r.Memory = 0
	r.GPUType = ""

	r.submit = max(orElse(r.submit, part.submit), orElse(part.submit, r.submit))
	r.start = min(orElse(r.start, part.start), orElse(part.start, r.start))
	// max returns NaN if either is NaN, so the job has no end while one of its parts has none.
	r.end = max(r.end, part.end)
	r.duration = max(r.duration, part.duration)
}
