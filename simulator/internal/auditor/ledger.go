package auditor

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// grant is an entry of the ledger, as the auditor reads it.
type grant struct {
	Group      string
	Names      names
	Time, AsOf time.Time
	OutOfStock bool

	// spec is its group as that was configured at the time.
	spec *nodegroup.Spec
}

// names is a list in which NAME+N stands for that name and the N that follow it.
type names []string

// A name ends in a number of nameDigits digits in base 36. A run is never longer than longestRun.
const (
	nameDigits = 8
	longestRun = 1_000_000
)

func (n *names) UnmarshalJSON(data []byte) error {
	var entries []string
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	for _, entry := range entries {
		first, count, isRun := strings.Cut(entry, "+")
		*n = append(*n, first)
		if !isRun {
			continue
		}
		cut := max(len(first)-nameDigits, 0)
		number, numberErr := strconv.ParseInt(first[cut:], 36, 64)
		following, countErr := strconv.Atoi(count)
		if numberErr != nil || countErr != nil || following > longestRun {
			return fmt.Errorf("%q is not a run of names", entry)
		}
		for i := range int64(following) {
			*n = append(*n, fmt.Sprintf("%s%0*s", first[:cut], nameDigits, strconv.FormatInt(number+i+1, 36)))
		}
	}
	return nil
}

func (a *Auditor) onLedger(c change[*corev1.ConfigMap]) {
	var ledger struct {
		Grants   []*grant
		Removals []struct {
			Name  string
			Names names
		}
	}
	// Nodes made under a ledger that cannot be read show up as ungranted.
	if c.gone || json.Unmarshal([]byte(c.object.Data["ledger.json"]), &ledger) != nil {
		return
	}
	for _, g := range ledger.Grants {
		a.onGrant(g, c.since)
	}
	for _, removal := range ledger.Removals {
		for _, name := range append(removal.Names, removal.Name) {
			a.cancel(name, a.seen(c.since))
		}
	}
}

func (a *Auditor) onGrant(g *grant, since time.Time) {
	g.spec = a.groupAt(g.Group, g.Time)
	if g.spec == nil || len(g.Names) == 0 {
		return
	}
	if n := a.nodes[g.Names[0]]; n != nil && !n.granted.IsZero() {
		return
	}
	for _, name := range g.Names {
		if a.nodes[name] == nil {
			a.file(name, &node{}, g.spec.Tenant)
		}
		a.nodes[name].spec, a.nodes[name].granted = g.spec, g.Time
	}
	if since.IsZero() {
		return
	}
	a.undecided = append(a.undecided, check{a.now().Add(a.lag), func() *Violation { return a.judgeGrant(g) }})
}
