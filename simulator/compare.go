package simulator

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// CompareOptions say which runs to compare, and how.
type CompareOptions struct {
	// Runs are two or more output directories, or their report.json files.
	Runs []string
	// Format is table, which is the default, json, html or junit. junit needs a Tolerance.
	Format string
	// Tolerance, if set, is the fraction by which a figure of the second run may be worse than that of the first.
	Tolerance *float64
}

// ErrRegression is wrapped by the error for a run that is worse than the tolerance allows.
var ErrRegression = errors.New("regression")

// Compare writes the runs side by side to out. It does so even if it then returns an ErrRegression.
func Compare(out io.Writer, options CompareOptions) error {
	comparison, err := options.read()
	if err != nil {
		return err
	}
	var data []byte
	switch options.Format {
	case "", "table":
		data = []byte(comparison.Text())
	case "json":
		data, err = comparison.JSON()
	case "html":
		data, err = comparison.HTML()
	case "junit":
		if comparison.Judgement == nil {
			return errors.New("--output junit needs --tolerance")
		}
		data, err = comparison.Judgement.JUnit(comparison.Runs[0].Scenario)
	default:
		return fmt.Errorf("--output: want table, json, html or junit, got %q", options.Format)
	}
	if err != nil {
		return err
	}
	if _, err := out.Write(data); err != nil {
		return err
	}
	if j := comparison.Judgement; j != nil && !j.Passed {
		return fmt.Errorf("%w: %s", ErrRegression, strings.Join(j.Regressions(), "; "))
	}
	return nil
}

// read reads the reports, and applies the tolerance to them.
func (o *CompareOptions) read() (*report.Comparison, error) {
	switch {
	case len(o.Runs) < 2:
		return nil, errors.New("it takes two runs or more to compare")
	case o.Tolerance != nil && len(o.Runs) > 2:
		return nil, fmt.Errorf("--tolerance compares a new run with a base, so it takes two runs, not %d", len(o.Runs))
	}
	comparison := &report.Comparison{}
	for _, dir := range o.Runs {
		read, err := report.Read(dir)
		if err != nil {
			return nil, err
		}
		comparison.Runs = append(comparison.Runs, report.Run{Name: dir, Report: read})
	}
	if o.Tolerance == nil {
		return comparison, nil
	}
	var err error
	comparison.Judgement, err = report.Judge(comparison.Runs[0], comparison.Runs[1], *o.Tolerance)
	if err != nil {
		return nil, fmt.Errorf("--tolerance: %w", err)
	}
	return comparison, nil
}
