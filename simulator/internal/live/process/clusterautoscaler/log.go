package clusterautoscaler

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strconv"
	"time"
)

// These match the log lines that readLine acts on. Only the log has every backoff: the status shows just those that
// outlast a scan. Since 1.37 the lines are structured, and a message may be followed by the loop's iterationId.
var (
	versionLine           = regexp.MustCompile(`\] "?Cluster Autoscaler ([\w.+-]+)"?\n`)
	backoffLine           = regexp.MustCompile(`Disabling scale-up for node group (\S+) until [^;]*; (.*)`)
	structuredBackoffLine = regexp.MustCompile(
		`"Disabling scale-up for node group" .*nodeGroupId="([^"]+)" .*(errorClass=.*)`)
	refusalLine  = regexp.MustCompile(`"Refused a scale-up" .*?group="([^"]+)" nodes=\d+ reason=(".*")`)
	withheldLine = regexp.MustCompile(`"Would have withheld nodes" .*?group="([^"]+)" nodes=(\d+) reason=(".*")`)
	errorLine    = regexp.MustCompile(`^E\d{4} [^\]]*\] (.{1,400})`)
)

// followLog tails cluster-autoscaler's log until ctx ends.
func (a *Autoscaler) followLog(ctx context.Context, log io.ReadCloser) {
	defer func() { _ = log.Close() }()
	reader := bufio.NewReader(log)
	line := ""
	for ctx.Err() == nil {
		part, err := reader.ReadString('\n')
		line += part
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		a.readLine(line)
		line = ""
	}
}

// readLine reports backoffs, refusals and withheld nodes to the callbacks, and keeps the version and the last error.
func (a *Autoscaler) readLine(line string) {
	if m := backoffLine.FindStringSubmatch(line); m != nil {
		a.config.OnBackoff(m[1], m[2])
	} else if m := structuredBackoffLine.FindStringSubmatch(line); m != nil {
		a.config.OnBackoff(m[1], m[2])
	} else if m := refusalLine.FindStringSubmatch(line); m != nil {
		why, _ := strconv.Unquote(m[2]) // klog has quoted it
		a.config.OnRefusal(m[1], why)
	} else if m := withheldLine.FindStringSubmatch(line); m != nil {
		nodes, _ := strconv.Atoi(m[2])
		why, _ := strconv.Unquote(m[3])
		a.config.OnWithheld(m[1], nodes, why)
	} else if m := errorLine.FindStringSubmatch(line); m != nil {
		a.lastError.Store(&m[1])
	} else if m := versionLine.FindStringSubmatch(line); m != nil {
		a.version.CompareAndSwap(nil, &m[1])
	}
}
