package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func read(t *testing.T, text string, options Options) *Trace {
	t.Helper()
	read, err := Read(testfiles.One(t, "jobs.csv", text), options)
	testcheck.NoError(t, err)
	return read
}

const clean = `name,tenant,submit,duration,pods,gpus,cpu,memory,gpuType,priority
first,Team A,2026-04-03T09:00:00Z,5400,2,8,1.5,64Gi,A100,0
second,b,2026-04-03T09:30:00Z,90,1,0,0.25,1Gi,,7
`

var cleanJobs = []Job{
	{"team-a", "first", 0, 90 * time.Minute, 2, 1500, 64 << 30, 16, "A100", 0, "", nil},
	{"b", "second", 30 * time.Minute, 90 * time.Second, 1, 250, 1 << 30, 0, "", 7, "", nil},
}

func TestATableAsPeopleSaveIt(t *testing.T) {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	lines := strings.SplitAfter(clean, "\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	testcheck.NoError(t, err)
	for form, text := range map[string]string{
		"clean":                    clean,
		"a byte-order mark":        "\ufeff" + clean,
		"CRLF":                     with("\n", "\r\n"),
		"CR alone":                 with("\n", "\r"),
		"no final newline":         strings.TrimSpace(clean),
		"decimal commas":           with(",", ";", ".", ","),
		"quoted decimal commas":    with("1.5", `"1,5"`, "0.25", `"0,25"`),
		"a thousands mark":         with(",", ";", ".", ",", "5400", "5.400,0"),
		"tabs":                     with(",", "\t"),
		"Excel's Unicode text":     utf16,
		"Excel's delimiter line":   "sep=;\n" + with(",", ";"),
		"a header as a comment":    "# " + clean,
		"a title":                  "Jobs of April, by tenant\n,,,\n\n" + clean,
		"comments and empty rows":  with("\nsecond", "\n# a \"remark\n,,,,\n\nsecond"),
		"quoted cells":             `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
		"spaces about cells":       with(",", " , "),
		"rows in any order":        lines[0] + lines[2] + lines[1],
		"two files in one":         lines[0] + lines[1] + lines[0] + lines[2],
		"other letter cases":       with("tenant", "Tenant", "gpuType", "GPU Type", "cpu", "CPU"),
		"further columns":          with("name,", ",remark,name,", "first", "0,\"a,\nb\",first", "second", "1,,second"),
		"dates with a space":       with("03T", "03 ", "00Z", "00"),
		"dates in several zones":   with("09:00:00Z", "11:00:00.000+02:00", "09:30:00Z", "04:30 -0500"),
		"seconds since 1970":       with("2026-04-03T09:00:00Z", "1775206800", "2026-04-03T09:30:00Z", "1775208600.0"),
		"durations with units":     with("5400", "1h30m", ",90,", ",90s,"),
		"durations of a stopwatch": with("5400", "1:30:00", ",90,", ",0 days 00:01:30,"),
		"counts from a data frame": with(",2,8,", ",2.0,8.0,", ",1,0,", ",NaN,,"),
	} {
		got := read(t, text, Options{})
		testcheck.Equal(t, form, &Trace{Jobs: cleanJobs, Namespaces: []string{"b", "team-a"}}, got)
	}
}

func TestColumnsUnitsAndTotals(t *testing.T) {
	const table = "JobID,account,at,duration,pods,gpus,cpu,memory\n1,a,5000000,2,4,10,6,8\n2,a,3000000,1,1,,,\n"
	got := read(t, table, Options{
		Columns: map[string]string{"tenant": "Account", "submit": "at"}, Totals: true,
		Units: map[string]string{"submit": "us", "duration": "h", "memory": "Gi"},
	})
	testcheck.Equal(t, "jobs", []Job{
		{Namespace: "a", Duration: time.Hour, Pods: 1},
		{"a", "", 2 * time.Second, 2 * time.Hour, 4, 1500, 2 << 30, 10, "", 0, "", nil},
	}, got.Jobs)
}

func TestEmptyTimesAreTheTracesFirstAndLast(t *testing.T) {
	got := read(t, "tenant,submit,start,end,gpus\na,110,130,150,1\na,,,140,1\na,100,,120,1\na,120,125,,1\n", Options{})
	var spans [][2]float64
	for _, job := range got.Jobs {
		spans = append(spans, [2]float64{job.Submit.Seconds(), job.Duration.Seconds()})
	}
	testcheck.Equal(t, "submissions and durations", [][2]float64{{0, 40}, {0, 20}, {10, 20}, {20, 25}}, spans)
}

func TestABadTableNamesTheRowAndTheFix(t *testing.T) {
	const head = "a title\ntenant,submit,duration,gpus\na,0,1,1\n"
	for _, c := range []struct{ text, want string }{
		{"", "jobs.csv: the file is empty"},
		{"tenant,submit,duration\n", "jobs.csv: it has no job"},
		{"x\nteam,submit,duration\na,0,1", `jobs.csv:2: there is no column tenant; the header has "team, submit,`},
		{"tenant,submit,gpus\n", "there is no column duration or end"},
		{"tenant,submit,end,End\n", "two columns are named end"},
		{
			"tenant,submit,end\na,03/04/2026,5",
			`jobs.csv:2: submit: "03/04/2026" is ambiguous, since the day or the ` +
				"month may come first; write it as 2026-04-03 09:30:00",
		},
		{"tenant,submit,end\na,2026-02-30,", "is no date of the calendar"},
		{"tenant,submit,end\na,2026-02-03,2026-02-04T0:00Z", "but line 2 has a date with no time zone"},
		{"tenant,submit,start,end\na,0,90,30", "jobs.csv:2: end: it is 1m before the job's start"},
		{"tenant,submit,end,duration\na,90,30,5", "jobs.csv:2: end: it is 1m before the job's submit"},
		{"tenant;submit;end\na;0;1.234", `jobs.csv:2: end: "1.234" may have a decimal mark or a thousands`},
		{head + "a,2026-04-03,1,1", "is a date with no time zone, but line 3 has a plain number"},
		{head + "a,0,1:30,1", "jobs.csv:4: duration: \"1:30\" may be hours and minutes"},
		{head + "a,0,-5,1", "is negative"},
		{head + "a,0,,1", "jobs.csv:4: duration: is empty"},
		{head + "a,0,1,0.5", `jobs.csv:4: gpus: want a whole number from 0 to 1000000, got "0.5"`},
		{head + "a,0,1,5,1", "jobs.csv:4: the row has 5 cells, and the header 4"},
		{head + "a,0,1", "jobs.csv:4: gpus: the row ends before this column"},
		{head + "a,0,1,\"1\nb,0,1,1", "jobs.csv:4: extraneous or missing \""},
		{head + "A,0,1,1", `jobs.csv:4: tenant: "a" and "A" would both be the namespace a`},
		{head + ",0,1,1", `jobs.csv:4: tenant: "" makes no namespace's name`},
		{"tenant,submit,end\na,1775208600000,1775212200000", "write units: {submit: ms} in the step"},
		{"tenant,submit,duration\na,1775208600000000,5", "write units: {submit: us} in the step"},
		{"tenant,submit,duration\na,1.7752086e18,5", "write units: {submit: ns} in the step"},
		{"tenant,submit,end\na,20260403093000,20260403103000", "write units: {submit: date} or {submit: s}"},
		{"tenant,submit,duration\na,20260403,1\na,20260404,1", `jobs.csv:2: submit: "20260403" may be a date`},
		{"1|lab|2026-03-02T08:00:00|3600|cpu=8\n", "jobs.csv:1: there is no header"},
		{head + "a,5000000000,1,1", "write units such as {submit: ms}"},
	} {
		_, err := Read(testfiles.One(t, "jobs.csv", c.text), Options{})
		testfiles.WantError(t, err, c.want)
	}
}

func TestALikelyMistakeInATableIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		"tenant,submit,start,end,cpu\na,0,,,1":      "run from their submit: 1, such as line 2",
		"name,tenant,submit,end\nx,a,0,1\n#7,a,0,1": "start with # are left out: 1, such as line 3",
		"tenant,submit,duration,chips\na,0,1,8":     "there is no column cpu, memory or gpus",
		"tenant,submit,end,cpu\na,46115.4,46116,1":  "if they are a spreadsheet's days",
		"tenant,submit,duration,memory\na,0,1,64":   "write units such as {memory: Gi}",
	} {
		testcheck.Contains(t, "warnings", fmt.Sprint(read(t, text, Options{}).Warnings), want)
	}
}

func TestOnlyALastRowOfTotalsIsLeftOut(t *testing.T) {
	got := read(t, "tenant,submit,duration,gpus\nsum,0,1,1\nCafé,1,1,1\nCafe\u0301,2,1,1\nTotal,,3,3\n\n", Options{})
	testcheck.Equal(t, "namespaces", []string{"cafe", "sum"}, got.Namespaces)
	testcheck.Equal(t, "jobs", 3, len(got.Jobs))
	testcheck.Contains(t, "warnings", fmt.Sprint(got.Notes), "sum up the others are left out: 1, such as line 5")
}

func TestAJobsTimesShareTheirUnit(t *testing.T) {
	got := read(t, "tenant,submit,start,end\na,0,1000,9000", Options{Units: map[string]string{"submit": "ms"}})
	testcheck.Equal(t, "duration", 8*time.Second, got.Jobs[0].Duration)
}

func TestTheLimitOnRows(t *testing.T) {
	full := newCollector("jobs.csv")
	full.rows = make([]row, MaxRows-1, MaxRows)
	testcheck.NoError(t, full.add(row{}, "a", ""))
	testfiles.WantError(t, full.add(row{line: 7}, "a", ""), "jobs.csv:7: more than 2000000 jobs")
}

func TestCompactDatesAreReadOnceTheUnitSaysSo(t *testing.T) {
	const table = "tenant,submit,end\na,20260403,202604030130\na,20260403235930,20260404000030"
	got := read(t, table, Options{Units: map[string]string{"submit": "date"}})
	testcheck.Equal(t, "jobs", []Job{
		{Namespace: "a", Duration: 90 * time.Minute, Pods: 1},
		{Namespace: "a", Submit: 24*time.Hour - 30*time.Second, Duration: time.Minute, Pods: 1},
	}, got.Jobs)
	got = read(t, "tenant,submit,duration\na,20260403,1\na,20260499,1", Options{})
	testcheck.Equal(t, "numbers of which only some look like dates", 96*time.Second, got.Jobs[1].Submit)
}

func TestATenantLosesItsAccents(t *testing.T) {
	got := read(t, "tenant,submit,duration\nÉquipe,0,1\nŁódź,0,1\nStraße,0,1\nİzmir,0,1", Options{})
	testcheck.Equal(t, "namespaces", []string{"equipe", "izmir", "lodz", "strasse"}, got.Namespaces)
}

func TestAStartUnderAnotherNameIsRead(t *testing.T) {
	got := read(t, "tenant,submit,started_at,end\na,0,600,660", Options{})
	testcheck.Equal(t, "duration", time.Minute, got.Jobs[0].Duration)
}

func unplayedIn(read *Trace) (names []string) {
	for _, finding := range read.Unplayed {
		names = append(names, finding.Name)
	}
	return names
}

func TestAnUnreadColumnOfTimesOrSizesIsNotSimulated(t *testing.T) {
	for headings, want := range map[string][]string{
		"duration,cpu,gpu_num,ReqMem,numnodes": {
			"column gpu_num", "column ReqMem", "column numnodes",
		},
		"duration,eligible_time,start_time,state":                    {"column eligible_time"},
		"end,scheduled_time,wait_time,backend":                       {"column scheduled_time", "column wait_time"},
		"end,launched,queued_seconds":                                {"column launched", "column queued_seconds"},
		"duration,cpu,gpu_limit,memory_limit":                        {"column gpu_limit", "column memory_limit"},
		"duration,cpu,gpus,gpu_limit,gpu_name":                       {"column gpu_name"},
		"duration,cpu,gpus,gpu_hours,cpu_hours,updated_at,wait_time": nil,
		"duration,member,job_id,MaxRSS,NodeList":                     nil,
	} {
		cells := strings.Repeat(",1", strings.Count(headings, ",")+1)
		got := read(t, "tenant,submit,"+headings+"\na,0"+cells, Options{})
		testcheck.Equal(t, headings, want, unplayedIn(got))
	}
}

func TestADurationWithNoUnitBesideMillisecondsIsWarnedOf(t *testing.T) {
	const text = "tenant,submit,duration,cpu\na,1775000000000,3600000,4"
	got := read(t, text, Options{Units: map[string]string{submit: "ms"}})
	testcheck.Contains(t, "warnings", fmt.Sprint(got.Warnings), "write units: {duration: ms} or {duration: s}")
	got = read(t, text, Options{Units: map[string]string{submit: "ms", duration: "ms"}})
	testcheck.Equal(t, "warnings with both units", nil, got.Warnings)
}

func TestACompactDateMayBeSavedAsADecimal(t *testing.T) {
	_, err := Read(testfiles.One(t, "jobs.csv", "tenant,submit,duration,cpu\na,20260403.0,60,4"), Options{})
	testfiles.WantError(t, err, mayBeCompactDate)
}
