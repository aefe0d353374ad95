package simulator

import (
	"errors"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Compare returns a table that shows the reports in two runs' output directories side by side.
func Compare(first, second string) (string, error) { return CompareAll([]string{first, second}, false) }

// CompareAll compares the reports in two or more output directories, and returns a table or JSON.
func CompareAll(dirs []string, asJSON bool) (string, error) {
	if len(dirs) < 2 {
		return "", errors.New("it takes two runs or more to compare")
	}
	var runs []report.Run
	for _, dir := range dirs {
		read, err := report.Read(dir)
		if err != nil {
			return "", err
		}
		runs = append(runs, report.Run{Name: dir, Report: read})
	}
	if asJSON {
		return report.CompareAsJSON(runs...)
	}
	return report.Compare(runs...), nil
}
