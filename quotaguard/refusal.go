package quotaguard

import "fmt"

// Rule names what can stop a group from growing.
type Rule string

// The rules. Their values appear in JSON output and metric labels.
const (
	MaxSize    Rule = "maxSize"
	Ceiling    Rule = "ceiling"
	Budget     Rule = "budget"
	Demand     Rule = "demand"
	NoTenant   Rule = "noTenant"
	Unreadable Rule = "unreadable"
)

// Limit is what stops a group from growing further.
type Limit struct {
	Rule Rule
	// Footprint is set if a quota, a queue or a budget is what stops it.
	Footprint
	Detail string
}

func (l Limit) String() string {
	if l.Quota == nil {
		return l.Detail
	}
	figures := fmt.Sprintf("%s, %s: %s of %s taken", l.Quota, l.limited(), l.Format(l.Used), l.Format(l.Hard))
	if l.Key == "" && l.Quota.Unreadable != nil {
		figures = fmt.Sprintf("%s cannot be used: %v", l.Quota, l.Quota.Unreadable)
	}
	if l.Detail == "" {
		return figures
	}
	return l.Detail + " (" + figures + ")"
}

// RefusalError is the answer to a request for more nodes than fit.
type RefusalError struct {
	Group string
	// Requested is how many nodes were asked for, and Fit how many would be granted.
	Requested, Fit int
	Limit          Limit
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("group %s cannot grow by %d, %d would fit: %s", e.Group, e.Requested, e.Fit, e.Limit)
}

// Withheld returns how many of the requested nodes do not fit.
func (e *RefusalError) Withheld() int { return e.Requested - e.Fit }
