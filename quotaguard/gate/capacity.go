package gate

import (
	"fmt"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// maxInstances keeps the list of a group's instances within one gRPC answer.
const maxInstances = 30_000

// recordable is how many more nodes of a group can be recorded and listed.
func recordable(group string, instances []nodegroup.Instance, room ledger.Capacity) (int, quotaguard.Limit) {
	nodes := maxInstances - len(instances)
	detail := fmt.Sprintf("a provider's limit of %d nodes in a group", maxInstances)
	if room.MaxGrantSize(group) < nodes {
		nodes, detail = room.MaxGrantSize(group), "the work that is open in the ledger"
	}
	return max(nodes, 0), quotaguard.Limit{Rule: quotaguard.MaxSize, Detail: detail}
}

// evaluate applies the rules, and caps each headroom at what can be recorded. book is nil if the ledger could not
// be read.
func evaluate(s *quotaguard.Snapshot, book *ledger.Ledger) *quotaguard.Verdict {
	verdict := quotaguard.Evaluate(s)
	if book == nil {
		book = &ledger.Ledger{}
	}
	room := book.Capacity()
	for i := range verdict.Groups {
		group := &verdict.Groups[i]
		if nodes, limit := recordable(group.Name, s.Groups[i].Instances, room); nodes < group.Headroom {
			group.Headroom, group.Share, group.Limit = nodes, min(group.Share, nodes), limit
		}
	}
	return verdict
}
