package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
)

var sacctJSONStart = regexp.MustCompile(`^\s*\{\s*"(jobs|meta|errors|warnings)"\s*:`)

// slurmNumber is a plain number or, from Slurm 23.02, perhaps an object that can also be unset or infinite.
type slurmNumber struct {
	value float64
	isSet bool
}

// UnmarshalJSON accepts a number, null, or an object with the fields set, infinite and number.
func (n *slurmNumber) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		n.isSet = string(data) != "null"
		return json.Unmarshal(data, &n.value)
	}
	var object struct {
		Set, Infinite bool
		Number        float64
	}
	err := json.Unmarshal(data, &object)
	n.value = object.Number
	n.isSet = object.Set && !object.Infinite
	return err
}

// timestamp returns the number as a Unix time. It returns NaN for a time that the job has not reached, which Slurm
// writes as 0 or as one of the largest 32-bit numbers.
func (n slurmNumber) timestamp() float64 {
	if !n.isSet || n.value <= 0 || n.value >= math.MaxUint32-1 {
		return math.NaN()
	}
	return n.value
}

// slurmJob holds the fields that are read of one job in the output of sacct --json.
type slurmJob struct {
	ID    slurmNumber `json:"job_id"`
	Nodes slurmNumber `json:"allocation_nodes"`
	Array struct {
		ID   slurmNumber `json:"job_id"`
		Task slurmNumber `json:"task_id"`
	}
	Het struct {
		ID slurmNumber `json:"job_id"`
	}
	Account, User, Group, Partition, QOS string

	Time struct{ Submission, Eligible, Start, End, Elapsed slurmNumber }
	TRES struct{ Allocated, Requested []slurmTRES }
}

// slurmTRES is one trackable resource of a job, such as 4 of the type gres and the name gpu.
type slurmTRES struct {
	Type, Name string
	Count      slurmNumber
}

// readSacctJSON reads the output of sacct --json, one job at a time. Its errors name a job by its index.
func readSacctJSON(into *collector, text io.Reader, options Options) error {
	decoder := json.NewDecoder(text)
	fail := func(field string, err error) error {
		return into.errorAt(0, field, "not valid as the output of sacct --json: %v", err)
	}
	_, _ = decoder.Token() // the opening brace has been seen
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return fail("", err)
		}
		if key != "jobs" {
			if err := decoder.Decode(new(json.RawMessage)); err != nil {
				return fail(fmt.Sprint(key), err)
			}
			continue
		}
		if opening, _ := decoder.Token(); opening != json.Delim('[') {
			return into.errorAt(0, "jobs", "want a list, as sacct --json writes it")
		}
		for i := 0; decoder.More(); i++ {
			var job slurmJob
			if err := decoder.Decode(&job); err != nil {
				return fail(fmt.Sprintf("jobs[%d]", i), err)
			}
			if err := job.addTo(into, options); err != nil {
				return fmt.Errorf("%w (in jobs[%d])", err, i)
			}
		}
		if _, err := decoder.Token(); err != nil {
			return fail("jobs", err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return fail("", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return into.errorAt(0, "", "something follows the output of sacct --json; write it with one call of sacct")
	}
	return nil
}

// addTo adds the job as a row or as a part of a heterogeneous job, or skips it if it never ran. It counts as submitted
// when it became eligible.
func (j *slurmJob) addTo(into *collector, options Options) error {
	id := fmt.Sprintf("%.0f", j.ID.value)
	if j.Array.ID.value > 0 && j.Array.Task.isSet {
		id = fmt.Sprintf("%.0f_%.0f", j.Array.ID.value, j.Array.Task.value)
	}
	r := row{start: j.Time.Start.timestamp(), end: j.Time.End.timestamp(), duration: math.NaN()}
	r.submit = orElse(j.Time.Eligible.timestamp(), j.Time.Submission.timestamp())
	if j.Time.Elapsed.isSet {
		r.duration = max(j.Time.Elapsed.value, 0)
	}
	if math.IsNaN(r.start) || (len(j.TRES.Allocated) == 0 && r.duration == 0) {
		into.skip(neverRan, id)
		return nil
	}
	size, err := j.size()
	if err != nil {
		return into.errorAt(0, "tres", "%v", err)
	}
	if size.hasOther {
		into.addFinding(support.OtherResource, "job "+id)
	}
	size.fill(&r)
	tenantName, err := pickTenant(options, "account", map[string]string{
		"account": j.Account, "user": j.User, "group": j.Group, "partition": j.Partition, "qos": j.QOS,
	})
	if err != nil {
		return into.errorAt(0, "", "%v", err)
	}
	if j.Het.ID.value > 0 {
		// Each part has an id of its own, besides that of the whole job.
		wholeID := fmt.Sprintf("%.0f", j.Het.ID.value)
		return into.addPart(r, tenantName, wholeID, wholeID, id)
	}
	return into.add(r, tenantName, id)
}

// size returns the job's allocated resources or, if it has none, its requested ones.
func (j *slurmJob) size() (tres, error) {
	list := j.TRES.Allocated
	if len(list) == 0 {
		list = j.TRES.Requested
	}
	entries := []string{fmt.Sprintf("node=%.0f", j.Nodes.value)}
	for _, each := range list {
		key := strings.TrimSuffix(each.Type+"/"+each.Name, "/")
		entries = append(entries, fmt.Sprintf("%s=%.0f", key, each.Count.value))
	}
	return parseTRES(strings.Join(entries, ","))
}
