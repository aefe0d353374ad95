package testjobs

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

var update = flag.Bool("update", false, "rewrite examples/week/jobs.csv")

func TestTheExampleWeekIsGenerated(t *testing.T) {
	week := Mix{
		Seed: 1, Jobs: 2000, Span: 7 * 24 * time.Hour, MeanRun: 3 * time.Hour, Sizes: UsualSizes[:len(UsualSizes)-1],
		Tenants: strings.Fields(
			"vision vision vision vision speech speech language language search ranking robotics biology weather"),
	}
	want := "# Synthetic: a program has drawn these jobs at random. They are no cluster's history.\n" + week.CSV()
	path := testfiles.InModule(t, "examples/week/jobs.csv")
	if *update {
		testcheck.NoError(t, os.WriteFile(path, []byte(want), 0o600))
	}
	got, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	testcheck.Equal(t, path+", which -update rewrites", want, string(got))
}
