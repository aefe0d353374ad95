package support

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

var update = flag.Bool("update", false, "rewrite the table in docs/reference/simulated.md")

const marker = "<!-- The rest is generated from internal/support by make schemas. -->\n"

func TestTheManualHasTheTable(t *testing.T) {
	path := testfiles.InModule(t, "docs/reference/simulated.md")
	text, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	introduction, _, _ := strings.Cut(string(text), marker)
	want := introduction + marker + markdown()
	if *update {
		testcheck.NoError(t, os.WriteFile(path, []byte(want), 0o600))
	} else if string(text) != want {
		t.Error("docs/reference/simulated.md is out of date; run make schemas")
	}
}

// markdown renders the table as it appears in docs/reference/simulated.md.
func markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "\nThe platforms' domains are %s, with their subdomains.\n", code(manifest.PlatformDomains()))
	out.WriteString("\n| What | `plan` | Live | Virtual | What is lost, or why it is harmless |\n")
	out.WriteString("|---|---|---|---|---|\n")
	words := map[Level]string{
		Unplayed: "**unplayed**", Simulated: "simulated", Harmless: "harmless", Refused: "refused",
		Undetected: "**differs**",
	}
	for _, section := range table {
		fmt.Fprintf(&out, "| **%s** | | | | |\n", section.Title)
		for _, row := range section.Rows {
			live := words[row.Live]
			if row.ByAutoscaler {
				live += " (CA)"
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n",
				describe(row), words[row.Plan], live, words[row.Virtual], row.Note)
		}
	}
	return out.String()
}

// repeated matches the parts of a path that differ only between kinds with the same fields.
var repeated = regexp.MustCompile(`rayClusterSpec\.|\w+(ReplicaSpecs)`)

// describe renders a row's first cell, which says what the row is about.
func describe(row Row) string {
	var names, parts []string
	for _, kind := range row.Kinds {
		if !slices.Contains(names, kind.Name) {
			names = append(names, kind.Name)
		}
	}
	subject := strings.Join(names, ", ")
	add := func(title, list string) {
		var entries []string
		for entry := range strings.FieldsSeq(list) {
			if !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 0 {
			parts = append(parts, title+" "+code(entries))
		}
	}
	switch {
	case row.Case != "":
		parts = append(parts, "Case: "+string(row.Case))
	case row.OnlyOwned:
		parts = append(parts, subject+", with a controller")
	case row.isAboutKinds():
		parts = append(parts, subject)
	}
	add(subject+":", strings.ReplaceAll(repeated.ReplaceAllString(row.Fields, "$1"), ".ReplicaSpecs", ".*ReplicaSpecs"))
	add("Labels", row.Labels)
	add("Annotations", row.Annotations)
	add("Flags", row.Flags)
	add("Unread columns with the words", row.Columns)
	add("unless it is", row.Unless)
	return strings.Join(parts, "; ")
}

func code(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
