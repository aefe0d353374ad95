package report

import "encoding/json"

// comparedRun is one entry of compare's JSON, whose fields must stay compatible.
type comparedRun struct {
	Name       string         `json:"name"`
	Scenario   string         `json:"scenario"`
	Passed     bool           `json:"passed"`
	Unplayed   map[string]int `json:"unplayed,omitempty"`
	Engine     string         `json:"engine"`
	Autoscaler string         `json:"autoscaler"`
	Guard      bool           `json:"guard"`
	Seconds    float64        `json:"seconds"`
	Jobs       Jobs           `json:"jobs"`
	Cost       float64        `json:"cost"`
	IdleCost   float64        `json:"idleCost"`
	PeakNodes  int            `json:"peakNodes"`
	Totals
	Waits           Waits            `json:"waits"`
	AutoscalerStats *AutoscalerStats `json:"autoscalerStats,omitempty"`
	Violations      int              `json:"violations"`
	Goals           []Goal           `json:"goals"`
	Groups          []comparedGroup  `json:"groups"`
	Tenants         []comparedTenant `json:"tenants"`
}

// comparedGroup is the part of a Group that compare's JSON shows.
type comparedGroup struct {
	Name         string  `json:"name"`
	PeakNodes    int     `json:"peakNodes"`
	Cost         float64 `json:"cost"`
	IdleCost     float64 `json:"idleCost"`
	GPUHours     float64 `json:"gpuHours"`
	IdleGPUHours float64 `json:"idleGpuHours"`
}

// comparedTenant is the part of a Tenant that compare's JSON shows.
type comparedTenant struct {
	Name     string  `json:"name"`
	Kind     string  `json:"kind"`
	Jobs     Jobs    `json:"jobs"`
	Cost     float64 `json:"cost"`
	GPUHours float64 `json:"gpuHours"`
}

// JSON returns the main figures of each run, and any judgement.
func (c *Comparison) JSON() ([]byte, error) {
	var compared []comparedRun
	for _, r := range c.Runs {
		run := comparedRun{
			Name: r.Name, Scenario: r.Scenario, Passed: r.Passed, Engine: r.Engine, Autoscaler: r.Autoscaler,
			Guard: r.Guard, Seconds: r.Seconds, Jobs: r.Jobs, Cost: r.Cost, IdleCost: r.IdleCost,
			PeakNodes: r.PeakNodes, Totals: r.Totals(), Violations: len(r.Violations), Unplayed: r.Unplayed,
			Waits: r.Waits, AutoscalerStats: r.AutoscalerStats,
			Goals: append([]Goal{}, r.Goals...), Groups: []comparedGroup{}, Tenants: []comparedTenant{},
		}
		for _, g := range r.Groups {
			group := comparedGroup{g.Name, g.PeakNodes, g.Cost, g.IdleCost, g.GPUHours, g.IdleGPUHours}
			run.Groups = append(run.Groups, group)
		}
		for _, t := range r.Tenants {
			run.Tenants = append(run.Tenants, comparedTenant{t.Name, t.Kind, t.Jobs, t.Cost, t.GPUHours})
		}
		compared = append(compared, run)
	}
	data, err := json.MarshalIndent(struct {
		Runs []comparedRun `json:"runs"`
		*Judgement
	}{compared, c.Judgement}, "", "  ")
	return append(data, '\n'), err
}
