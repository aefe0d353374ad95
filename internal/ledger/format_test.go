package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// Users' clusters may hold this. Every later release must read it.
const version2 = `{"apiVersion":"quotamark/v2","grants":[{"group":"g","count":4,"names":["g-000000az+2"],` +
	`"time":"2026-01-01T12:00:00Z","for":{"tenant":{"namespace":"a"},"node":"00ff"},"reserved":"g-000000ay"}],` +
	`"removals":[{"group":"g","done":"2026-01-01T12:00:00Z","names":["g-00000001+1","g-x"]},` +
	`{"group":"g","name":"g-y","node":"n"}]}`

func TestVersion2OpensWhole(t *testing.T) {
	var got Ledger
	if err := got.decode([]byte(version2)); err != nil {
		t.Fatal(err)
	}
	want := Ledger{
		Grants: []Grant{{
			Group: "g", Count: 4, Names: []string{"g-000000az", "g-000000b0", "g-000000b1"}, Time: noon,
			Digest: GroupDigest{nodegroup.Tenant{Namespace: "a"}, "00ff"}, Reserved: "g-000000ay",
		}},
		Removals: []Removal{
			{Group: "g", Name: "g-00000001", Done: noon}, {Group: "g", Name: "g-00000002", Done: noon},
			{Group: "g", Name: "g-x", Done: noon}, {Group: "g", Name: "g-y", Node: "n"},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Ledger{})); diff != "" {
		t.Errorf("ledger (-want +got):\n%s", diff)
	}
}

func TestABadRunIsAnError(t *testing.T) {
	for _, run := range []string{"g+1", "g-00000000+x", "g-00000000+-1", "g-00000000+999999999"} {
		err := new(Ledger).decode(fmt.Appendf(nil, `{"grants":[{"group":"g","names":[%q]}]}`, run))
		testfiles.WantError(t, err, "grants[0].names", run)
	}
}

func TestAnyNamesSurviveCompression(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		irregular := []string{"x", "G-0000000A", "g-adopted.1"}
		names := slices.Concat(
			consecutiveNames("g-", random.Int64N(1e6), 80), consecutiveNames("h-", 0, 40), irregular)
		names = slices.DeleteFunc(names, func(string) bool { return random.IntN(5) == 0 })
		got, err := expand(compress(names), new(maxNames))
		if diff := cmp.Diff(slices.Sorted(slices.Values(names)), got); err != nil || diff != "" {
			t.Fatalf("seed %d: error %v, names (-want +got):\n%s", seed, err, diff)
		}
	}
}

func TestALargeGrantAndItsCancellationStaySmall(t *testing.T) {
	group := strings.Repeat("g", 50)
	ledger := &Ledger{Grants: []Grant{{Group: group, Names: NewNames(group, 30_000)}}}
	for _, name := range NewNames(group, 30_000) {
		ledger.Removals = append(ledger.Removals, Removal{Group: group, Name: name})
	}
	if data, err := ledger.encodeToFit(); err != nil || len(data) > 1000 {
		t.Errorf("got %d bytes and error %v, want at most 1000 bytes", len(data), err)
	}
}

func TestOneGroupsBacklogLeavesRoomForOthers(t *testing.T) {
	ledger := &Ledger{}
	for ledger.Capacity().MaxGrantSize("busy") > 0 {
		for range 50 {
			grant := Grant{Group: "busy", Count: 1, Names: NewNames("busy", 1), Time: noon}
			ledger.Grants = append(ledger.Grants, grant)
		}
	}
	if got := ledger.Capacity().MaxGrantSize("other"); got < 30_000 {
		t.Errorf("another group has room for %d nodes, want 30000 or more", got)
	}
}

func TestFinishedRemovalsAreDroppedToFit(t *testing.T) {
	ledger := &Ledger{Removals: []Removal{{Group: "g", Name: "open"}}}
	for i := range 30_000 {
		finished := Removal{Group: "g", Name: fmt.Sprint("g-", i), Node: "adopted", Done: noon}
		ledger.Removals = append(ledger.Removals, finished)
	}
	data, err := ledger.encodeToFit()
	const want = `{"apiVersion":"quotamark/v2","removals":[{"group":"g","names":["open"]}]}`
	if err != nil || string(data) != want {
		t.Errorf("got %.100s and error %v, want %s", data, err, want)
	}
}

func TestADigestChangesWithTheNodeAndTheTenantOnly(t *testing.T) {
	for name, c := range map[string]struct {
		spec nodegroup.Spec
		same bool
	}{
		"sizes":     {nodegroup.Spec{MinSize: 1, MaxSize: 9}, true},
		"resources": {nodegroup.Spec{Resources: corev1.ResourceList{"cpu": resource.MustParse("16")}}, false},
		"labels":    {nodegroup.Spec{Labels: map[string]string{"zone": "a"}}, false},
		"backend":   {nodegroup.Spec{Backend: "kwok"}, false},
		"tenant":    {nodegroup.Spec{Tenant: nodegroup.Tenant{Namespace: "a"}}, false},
	} {
		if got, base := DigestOf(&c.spec), DigestOf(&nodegroup.Spec{}); (got == base) != c.same {
			want := map[bool]string{true: "the same as", false: "one other than"}[c.same]
			t.Errorf("changed %s: got the digest %+v, want %s %+v", name, got, want, base)
		}
	}
}
