package simulator

import "github.com/quotamark/quotamark/simulator/internal/report"

// Compare sets the reports in two runs' directories side by side, as a table.
func Compare(first, second string) (string, error) {
	a, err := report.Read(first)
	if err != nil {
		return "", err
	}
	b, err := report.Read(second)
	if err != nil {
		return "", err
	}
	return report.Compare([2]string{first, second}, a, b), nil
}
