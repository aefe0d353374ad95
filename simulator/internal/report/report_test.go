package report

import (
	"bytes"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testcheck"
	"github.com/quotamark/quotamark/internal/testfiles"
)

const hostile = `<img src=x onerror="document.title='ran'">`

// crowded is a failed run with a hundred tenants and groups, one of each with markup for a name.
func crowded() *Report {
	r := New()
	r.Scenario, r.Seconds, r.PeakNodes, r.Waits = hostile, 60, 300, WaitsOf([]float64{1, 2, 30})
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
		r.Tenants = append(r.Tenants, &Tenant{Name: name, Kind: "namespace", Limits: []*Limit{{
			Quota: name, Resource: "cpu", Limit: "90", Hard: Series{{0, 90}}, Footprint: Series{{5, float64(i)}},
		}}})
	}
	return r
}

func written(t *testing.T, r *Report) string {
	t.Helper()
	dir := t.TempDir()
	if err := r.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func checkPage(t *testing.T, page string) {
	t.Helper()
	if found := regexp.MustCompile(`<(img|script|link|iframe)|url\(`).FindString(page); found != "" {
		t.Errorf("the page has %q, want no script and nothing that loads another file", found)
	}
	order := `(?s)<h1>FAILED.*Nodes over time.*<svg.*Footprint against limit.*&lt;img.*110%.*tenant-98.*` +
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
			"--user-data-dir=" + t.TempDir(), "--window-size=1100,900", action,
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
	got := regexp.MustCompile(` +`).ReplaceAllString(Compare([2]string{"a", "b"}, before, after), " ")
	testcheck.Contains(t, "the table", got,
		"Peak nodes 300 150 -150 (-50%)", "Node-hours 1.0000 0.5000 -0.5000", "in tenant-60 60 0", "Violations 1 0 -1")
	_, err := Read(testfiles.One(t, "report.json", `{"apiVersion": "quotamark/v9"}`))
	testfiles.WantError(t, err, "report.json: apiVersion")
}

func TestSeries(t *testing.T) {
	s := Series{{0, 0}, {1800, 4}, {3600, 2}}
	if hours, at := s.Hours(7200), s.At(1900); hours != 4 || at != 4 {
		t.Errorf("got %v hours and a value of %v, want 4 and 4", hours, at)
	}
	if w := WaitsOf([]float64{9, 1, 2, 3}); w.Median != 2 || w.Max != 9 {
		t.Errorf("got a median of %v and a maximum of %v, want 2 and 9", w.Median, w.Max)
	}
}
