// Package podevents has the text of the Event in which the guard tells a pod why it gets no node, since one program
// writes it and another reads it.
package podevents

import (
	"fmt"
	"strings"

	"github.com/quotamark/quotamark/quotaguard"
)

// WaitingForQuota is the Event's reason.
const WaitingForQuota = "WaitingForQuota"

const prefix = "No node is added for this pod ("

// Message returns the Event's message.
func Message(wait quotaguard.Wait) string {
	return fmt.Sprintf("%s%s): %s", prefix, wait.Reason, wait.Detail)
}

// Parse is the reverse of Message.
func Parse(message string) (_ quotaguard.Wait, ok bool) {
	rest, hasPrefix := strings.CutPrefix(message, prefix)
	reason, detail, hasDetail := strings.Cut(rest, "): ")
	return quotaguard.Wait{Reason: quotaguard.Reason(reason), Detail: detail}, hasPrefix && hasDetail
}
