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
	Group string
	Names names
	// Time is when the grant was made, and AsOf is when the guard read the cluster for it.
	Time, AsOf time.Time

	// spec is the group as it was configured at Time.
	spec *nodegroup.Spec
}

// names is a list of node names. In the ledger's JSON, the run NAME+N stands for NAME and the N names after it.
type names []string

// A node's name ends in a base-36 number of nameDigits digits. A run adds at most maxRunLength names to its first.
const (
	nameDigits   = 8
	maxRunLength = 1_000_000
)

// UnmarshalJSON decodes a list of names, and expands its runs.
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
		if numberErr != nil || countErr != nil || following > maxRunLength {
			return fmt.Errorf("%q is not a run of names", entry)
		}
		for i := range int64(following) {
			*n = append(*n, fmt.Sprintf("%s%0*s", first[:cut], nameDigits, strconv.FormatInt(number+i+1, 36)))
		}
	}
	return nil
}

// onLedger records the grants and removals in a version of the ledger.
func (a *Auditor) onLedger(c change[*corev1.ConfigMap]) {
	var ledger struct {
		Grants   []*grant
		Removals []struct {
			Name  string
			Names names
		}
	}
	// A ledger that cannot be parsed is ignored, so the nodes that it grants are reported as ungranted.
	if c.gone || json.Unmarshal([]byte(c.object.Data["ledger.json"]), &ledger) != nil {
		return
	}
	for _, g := range ledger.Grants {
		a.onGrant(g, c.since)
	}
	for _, removal := range ledger.Removals {
		for _, name := range append(removal.Names, removal.Name) {
			a.cancel(name, a.observedAt(c.since))
		}
	}
}

// onGrant records the nodes of a new grant, and schedules its check. If since is zero, the grant was made before the
// auditor started: its nodes count, but it is not checked.
func (a *Auditor) onGrant(g *grant, since time.Time) {
	g.spec = a.groupAt(g.Group, g.Time)
	if g.spec == nil || len(g.Names) == 0 {
		return
	}
	// Each version of the ledger repeats the grants that are still open.
	if n := a.nodes[g.Names[0]]; n != nil && !n.granted.IsZero() {
		return
	}
	for _, name := range g.Names {
		n := a.nodes[name]
		if n == nil {
			n = &node{name: name, tenant: g.spec.Tenant}
			a.nodes[name] = n
		}
		a.indexNode(n, n.tenant)
		n.spec = g.spec
		n.granted = g.Time
	}
	if since.IsZero() {
		return
	}
	a.pendingChecks = append(a.pendingChecks, check{a.now().Add(a.lag), func() *Violation { return a.judgeGrant(g) }})
}
