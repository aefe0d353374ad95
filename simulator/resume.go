package simulator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// This file stores the result of each trial of a sweep, so that the sweep can resume, or be run in shards.

// programDigest returns a hash of the running program. Two builds may have the same version, such as "devel".
var programDigest = sync.OnceValues(func() ([]byte, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return scenario.DigestOf(program)
})

// digestOf returns a hash of all that decides a simulation's result: the program, the files and the options, with
// the sweep's first seed in place of its own.
func (s *Sweep) digestOf(simulation *Simulation) (string, error) {
	program, err := programDigest()
	if err != nil {
		return "", err
	}
	files, err := s.loader.Digest(simulation.scenario)
	o := simulation.options
	text := fmt.Appendf(nil, "%x %s %q %q %d %t %t",
		program, files, o.Vars, o.AutoscalerFlags, s.options.Seed, o.NoGuard, o.Strict)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

func (c *candidate) dir() string { return fmt.Sprint("run-", c.number) }

// fileName returns the name of a trial's result in its candidate's directory.
func (t trial) fileName() string { return fmt.Sprintf("trial-%d-%d.json", t.seed+1, t.over+1) }

// isFirst reports whether it is the trial whose whole report is kept.
func (t trial) isFirst() bool { return t.seed == 0 && t.over == 0 }

// store writes a trial's result and, for the first of its candidate, the report.
func (s *Sweep) store(ctx context.Context, c *candidate, t trial, full *report.Report) error {
	files, err := interrupt.Run(ctx, 0, func() (files report.Files, err error) {
		files = report.Files{}
		if t.isFirst() {
			if files, err = full.RenderJSON(); err != nil {
				return nil, err
			}
		}
		files[t.fileName()], err = report.NewTrial(c.inputs[t.over], t.seed, c.results[t.seed][t.over]).JSON()
		return files, err
	})
	if err != nil {
		return err
	}
	dir := filepath.Join(s.out, c.dir())
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return files.Write(dir)
}

// resume takes over the stored results that are of the same inputs, and removes the rest of an earlier sweep's files.
func (s *Sweep) resume() error {
	kept, count := sets.New[string](), 0
	for _, c := range s.candidates {
		for seed, results := range c.results {
			for over := range results {
				t := trial{c.vars, seed, over}
				if results[over] = s.readStored(c, t); results[over] == nil {
					continue
				}
				count++
				kept.Insert(path.Join(c.dir(), t.fileName()))
				if t.isFirst() {
					kept.Insert(path.Join(c.dir(), "report.json"))
				}
			}
		}
	}
	// Other shards may be writing into their own candidates' directories.
	others := sets.New[string]()
	for _, c := range s.candidates {
		if !c.isInShard {
			others.Insert(c.dir())
		}
	}
	err := outdir.PrepareForSweep(s.out, func(name string) bool { return kept.Has(name) || others.Has(path.Dir(name)) })
	if count > 0 && err == nil {
		s.progressf("Resuming: %s has the results of %s", s.out, display.Plural(count, "run"))
	}
	return err
}

// readStored returns a trial's stored result, or nil if there is none of the same inputs.
func (s *Sweep) readStored(c *candidate, t trial) *report.SweepRun {
	var stored report.Trial
	data, err := os.ReadFile(filepath.Join(s.out, c.dir(), t.fileName()))
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Inputs != c.inputs[t.over] ||
		stored.SeedOffset != t.seed || stored.Result == nil || stored.Result.Number != c.number {
		return nil
	}
	// The variables are among the inputs, but which of them are varied is not.
	stored.Result.Vars = c.vars
	return stored.Result
}

// shard is one of count parts of a sweep. The zero value is all of it.
type shard struct{ index, count int }

var shardPattern = regexp.MustCompile(`^(\d{1,6})/(\d{1,6})$`)

// parseShard parses I/N, or "". I may count from 0, as an Indexed Job does, or from 1: part N is part 0.
func parseShard(given string) (s shard, _ error) {
	if match := shardPattern.FindStringSubmatch(given); match != nil {
		s.index, _ = strconv.Atoi(match[1])
		s.count, _ = strconv.Atoi(match[2])
	}
	if given != "" && (s.count == 0 || s.index > s.count) {
		return s, fmt.Errorf("--shard %.40s: want I/N, such as 2/8, with I at most N", given)
	}
	return s, nil
}

// has reports whether a candidate, counted from 1, belongs to the shard.
func (s shard) has(number int) bool { return s.count == 0 || number%s.count == s.index%s.count }
