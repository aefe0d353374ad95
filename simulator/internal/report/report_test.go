package report

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const hostile = `<img src=x onerror="document.title='ran'">`

// crowded is a failed run with a hundred tenants and groups, one of each with markup for a name.
func crowded() *Report {
	r := New()
	r.Scenario, r.Seconds, r.PeakNodes, r.Waits = hostile, 60, 300, WaitsOf([]float64{1, 2, 30})
	r.Cost, r.IdleCost, r.Jobs, r.GPUs = 5000, 50, JobsOf(3, 2, []float64{30, 900}), Series{{0, 300}}
	r.LongestWaits = []JobWait{{Namespace: hostile, Job: hostile, Reason: "queued", Detail: hostile}}
	r.Goals = []Goal{{Tenant: hostile, Name: "cost", Limit: 1, Actual: new(2.0)}}
	r.Steps = []Step{{Name: "\x00<", Passed: true}}
	r.AutoscalerStats = &AutoscalerStats{Version: hostile, Loops: new(int64(9)), Functions: []Function{{Name: hostile}}}
	r.Pending[hostile] = Series{{1, 40}, {30, 0}}
	r.Violations = []Violation{{At: 20, Group: hostile, Message: hostile}}
	r.Events = []Event{{At: 10, Kind: Refusal, Message: hostile}}
	for i := range 100 {
		name := fmt.Sprint("tenant-", i)
		if i == 99 {
			name = hostile
		}
		nodes := Series{{0, 0}, {5, math.Pow(1.5, float64(i-90))}}
		r.Groups = append(r.Groups, &Group{Name: name, PeakNodes: i, NodeHours: 0.01, Nodes: nodes})
		tenant := &Tenant{Name: name, Kind: "namespace", Cost: float64(i), GPUHours: float64(i), Limits: []*Limit{{
			Quota: name, Resource: "cpu", Limit: "90", Hard: Series{{0, 90}}, Footprint: Series{{5, float64(i)}},
		}}}
		tenant.GPUs = Series{{float64(i % 20), math.Ceil(math.Pow(1.5, float64(i-90)))}, {50, 0}}
		r.Tenants = append(r.Tenants, tenant)
	}
	return r
}

func written(t *testing.T, r *Report) string {
	t.Helper()
	dir := t.TempDir()
	rendered, err := r.Render()
	testcheck.NoError(t, err)
	if err := rendered.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func checkPage(t *testing.T, page string) {
	t.Helper()
	if found := regexp.MustCompile(`<(img|script|link|iframe)|url\(`).FindString(page); found != "" {
		t.Errorf("the page has %q, want no script and nothing that loads another file", found)
	}
	order := `(?s)<h1>FAILED.*What each tenant costs.*waited longest.*never started.*stood idle.*<svg.*` +
		`Nodes over time.*<svg.*Use against quota.*&lt;img.*110%.*tenant-98.*` +
		`Pending pods.*<svg.*pending to running.*<svg.*Refusals and violations.*<svg`
	if !regexp.MustCompile(order).MatchString(page) {
		text := regexp.MustCompile(`(?s)(<svg).*?</svg>`).ReplaceAllString(page, "$1/>")
		t.Errorf("want the page to match %s, got (with the charts emptied):\n%s", order, text)
	}
	tenants, open := strings.Count(page, `class="tenant"`), strings.Count(page, `class="tenant" open`)
	if tenants != 100 || open != openTenants {
		t.Errorf("got %d tenants, %d of them open, want 100 and %d", tenants, open, openTenants)
	}
}

func TestThePageIsSelfContainedAndNamesStayText(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(written(t, crowded()), "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	checkPage(t, string(page))
}

func TestThePageRendersInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on the PATH")
	}
	dir := written(t, crowded())
	browse := func(action string) string {
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
			"--user-data-dir=" + t.TempDir(), "--window-size=1100,1800", action,
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		args = append(args, "file://"+filepath.Join(dir, "report.html"))
		out, err := exec.CommandContext(t.Context(), chromium, args...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	checkPage(t, browse("--dump-dom"))

	browse("--screenshot=" + filepath.Join(dir, "page.png"))
	data, _ := os.ReadFile(filepath.Join(dir, "page.png"))
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	drawn := 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			red, green, blue, _ := picture.At(x, y).RGBA()
			if red>>8 < 0x20 && green>>8 > 0x60 && green>>8 < 0x90 && blue>>8 > 0xa0 {
				drawn++
			}
		}
	}
	if drawn < 500 {
		t.Errorf("got %d pixels in the first line's colour, want at least 500 for a drawn chart", drawn)
	}
}

func TestAnEmptyReportCanBeWritten(t *testing.T) {
	if r, err := Read(written(t, New())); err != nil || r.Violations == nil {
		t.Errorf("got %+v and the error %v, want a report with an empty, non-nil list of violations", r, err)
	}
}

func TestCompare(t *testing.T) {
	before, after := crowded(), crowded()
	after.PeakNodes, after.Violations, after.Groups = 150, nil, after.Groups[:50]
	two := Comparison{Runs: []Run{{"a", before}, {"b", after}}}
	three := Comparison{Runs: []Run{{"a", before}, {"b", after}, {"c", before}}}
	got := regexp.MustCompile(` +`).ReplaceAllString(two.Text(), " ")
	testcheck.Contains(t, "the table", got,
		"Peak nodes 300 150 -150 (-50%)", "Node-hours 1.0000 0.5000 -0.5000", "in tenant-60 60 0", "Violations 1 0 -1")
	after.Cost, after.Tenants[0].Cost = 0, 0
	got = regexp.MustCompile(` +`).ReplaceAllString(three.Text(), " ")
	testcheck.Contains(t, "three runs", got, "Cost 5000.00 - 5000.00", "Peak nodes 300 150 300")
	testcheck.Lacks(t, "three runs", got, "CHANGE", "%)")
	encoded, err := two.JSON()
	asJSON := string(encoded)
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the JSON", asJSON, `"name": "b"`, `"cost": 5000`, `"p95WaitSeconds": 900`)
	_, err = Read(testfiles.One(t, "report.json", `{"apiVersion": "quotamark/v9"}`))
	testfiles.WantError(t, err, "report.json: apiVersion")
}

func TestSeries(t *testing.T) {
	s := Series{{0, 0}, {1800, 4}, {3600, 2}}
	testcheck.Equal(t, "a value", 4, s.At(1900))
	testcheck.Equal(t, "a sum", Series{{0, 0}, {900, 1}, {1800, 4}, {3600, 2}}, Sum(s, Series{{900, 1}, {1800, 0}}))
	if w := WaitsOf([]float64{9, 1, 2, 3}); w.Median != 2 || w.Max != 9 {
		t.Errorf("got a median of %v and a maximum of %v, want 2 and 9", w.Median, w.Max)
	}
}

func TestAxesReadWellFromSecondsToWeeks(t *testing.T) {
	for seconds, want := range map[float64]string{
		4: "0s 1s 2s 3s 4s", 170: "0s 30s 1m 1m30s 2m 2m30s", 5 * hour: "0s 1h 2h 3h 4h 5h",
		3 * day: "0s 12h 1d 1d12h 2d 2d12h 3d", 31 * day: "0s 7d 14d 21d 28d",
	} {
		var labels []string
		for _, tick := range durationTicks(seconds) {
			labels = append(labels, tick.Label)
		}
		testcheck.Equal(t, fmt.Sprint("the ticks up to ", seconds), want, strings.Join(labels, " "))
	}
	for seconds, want := range map[float64]string{12.34: "12.3s", 59.97: "1m", 3599.7: "1h", 3725: "1h2m"} {
		testcheck.Equal(t, fmt.Sprint(seconds, " seconds"), want, Duration(seconds))
	}
}

func TestALongSeriesKeepsItsSpikes(t *testing.T) {
	var s Series
	for i := range 100_000 {
		s.Set(float64(i), float64(i%2))
	}
	s[777][1] = 50
	points := chart{end: 100_000}.pointsOf(s)
	_, _, _, peak := plotter.XYRange(points)
	if peak != 50 || len(points) > 3*columns {
		t.Errorf("got %d points with a peak of %v, want at most %d and 50", len(points), peak, 3*columns)
	}
}

func TestJUnitHasACaseForEachStepAndGoalAndTheAuditor(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(written(t, crowded()), "junit.xml"))
	testcheck.NoError(t, err)
	var read struct {
		Suite junitSuite `xml:"testsuite"`
	}
	testcheck.NoError(t, xml.Unmarshal(data, &read))
	testcheck.Equal(t, "cases and failures", [2]int{3, 2}, [2]int{len(read.Suite.Cases), read.Suite.Failures})
	testcheck.Equal(t, "the goal", "missed: cost of "+hostile+" at most 1.00 (2.00)", read.Suite.Cases[1].Failure.Text)
}
