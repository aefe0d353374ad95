package report

import (
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
)

// AutoscalerStats describes the autoscaler under test. A figure that was not measured is unset, and never 0. The
// built-in loop has only P95ScaleUpSeconds.
type AutoscalerStats struct {
	Version         string   `json:"version,omitempty"`
	Loops           *int64   `json:"loops,omitempty"`
	MeanLoopSeconds *float64 `json:"meanLoopSeconds,omitempty"`
	P99LoopSeconds  *float64 `json:"p99LoopSeconds,omitempty"`
	// Functions are the parts of the loop that the autoscaler times, by descending total time. They may nest.
	Functions       []Function `json:"functions,omitempty"`
	CPUSeconds      *float64   `json:"cpuSeconds,omitempty"`
	PeakMemoryBytes *int64     `json:"peakMemoryBytes,omitempty"`
	APIRequests     *int64     `json:"apiRequests,omitempty"`
	// P95ScaleUpSeconds is the time from a pod's Unschedulable condition to the grant of the node that it got.
	P95ScaleUpSeconds *float64 `json:"p95ScaleUpSeconds,omitempty"`
}

// Function is one part of cluster-autoscaler's loop.
type Function struct {
	Name         string  `json:"name"`
	Calls        int64   `json:"calls"`
	TotalSeconds float64 `json:"totalSeconds"`
	MeanSeconds  float64 `json:"meanSeconds"`
	P99Seconds   float64 `json:"p99Seconds"`
}

// Stats returns the report's AutoscalerStats, which are empty in an older report.
func (r *Report) Stats() AutoscalerStats { return ptr.Deref(r.AutoscalerStats, AutoscalerStats{}) }

// AsFloat converts a count that may be unset.
func AsFloat(count *int64) *float64 {
	if count == nil {
		return nil
	}
	return new(float64(*count))
}

// Statistic is one figure of AutoscalerStats, ready to be shown.
type Statistic struct {
	// Field is its name in report.json.
	Field, Label string
	Value        float64
	Text         string
}

// Statistics lists the figures that were measured.
func (s AutoscalerStats) Statistics() (measured []Statistic) {
	add := func(field, label string, value *float64, format func(float64) string) {
		if value != nil {
			measured = append(measured, Statistic{field, label, *value, format(*value)})
		}
	}
	add("p95ScaleUpSeconds", "p95 scale-up", s.P95ScaleUpSeconds, Duration)
	add("loops", "loops", AsFloat(s.Loops), wholeNumber)
	add("meanLoopSeconds", "mean loop", s.MeanLoopSeconds, ShortDuration)
	add("p99LoopSeconds", "p99 loop", s.P99LoopSeconds, ShortDuration)
	add("cpuSeconds", "CPU time", s.CPUSeconds, Duration)
	add("peakMemoryBytes", "peak memory", AsFloat(s.PeakMemoryBytes), Bytes)
	add("apiRequests", "API requests", AsFloat(s.APIRequests), wholeNumber)
	return measured
}

// summary returns the summary's line about the autoscaler, or "" if nothing was measured.
func (s AutoscalerStats) summary() string {
	var parts []string
	for _, statistic := range s.Statistics() {
		parts = append(parts, statistic.Label+" "+statistic.Text)
	}
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("%s: %s", strings.TrimSpace("Autoscaler "+s.Version), strings.Join(parts, ", "))
}
