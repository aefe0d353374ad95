package virtual

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// randomWorld mixes all that the engine keeps an index or a timer for.
func randomWorld(seed uint64) world {
	rng := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	teams, isQueued := []string{"a", "b", "c"}, rng.IntN(2) == 0
	limits := func() (text string) {
		for _, team := range teams {
			if gpus := 8 + 4*rng.IntN(8); isQueued {
				more := pick("cohortName: c", "cohortName: c", "queueingStrategy: StrictFIFO", "")
				text += testjobs.Queue(team, gpus, more)
			} else {
				text += testjobs.Quota(team, gpus)
			}
		}
		return text
	}
	w := world{files: map[string]string{"limits.yaml": limits(), "other.yaml": limits()}}
	tenantKind, queue := "namespace", ""
	if isQueued {
		w.files["limits.yaml"] += testjobs.Flavor
		tenantKind, queue = "clusterQueue", "main"
	}

	for i := range 1 + rng.IntN(4) {
		tenant := pick("", "tenant: {"+tenantKind+": "+pick(teams...)+"}, isolate: "+pick("true", "true", "false")+", ")
		w.groups = append(w.groups, fmt.Sprintf(
			"name: g%d, %sminSize: %s, maxSize: %s, bootTime: %s, price: 1, "+
				"node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: a100, count: %s}}",
			i, tenant, pick("0", "0", "1"), pick("2", "4", "20"), pick("0s", "7s", "40s"), pick("4", "8", "8")))
	}
	w.files["jobs.csv"] = testjobs.Mix{
		Seed: seed, Jobs: 40, Tenants: teams, Span: 15 * time.Minute, MeanRun: time.Minute,
		Sizes: []int{1, 1, 2, 4, 4, 8},
	}.CSV()
	w.files["agent.yaml"] = agent
	w.files["web.yaml"] = deployment("web", 1+rng.IntN(5), podSpec(1, pick("", "", apart)))

	steps := []string{"{apply: [limits.yaml]}", "{replay: {trace: jobs.csv, queue: '" + queue + "'}}"}
	for minute := range 12 {
		steps = append(steps, fmt.Sprintf("{at: %ds, %s}", 60*minute+rng.IntN(60), pick(
			"wait: 0s", "wait: 0s", "wait: 0s", "wait: 0s", "apply: [web.yaml]", "delete: [web.yaml]",
			"apply: [agent.yaml]",
			"apply: [other.yaml]", "apply: [limits.yaml]", "stockOut: {group: g0, for: 1m}",
			"preempt: {group: g0, nodes: 1}", "scale: {group: g0, to: 2}",
		)))
	}
	w.fields = fmt.Sprintf("timers: short\n"+
		"autoscalerFlags: [--scan-interval=5s, --scale-down-unneeded-time=%s, "+
		"--scale-down-delay-after-add=%s, --max-node-provision-time=1m, --new-pod-scale-up-delay=%s, "+
		"--unremovable-node-recheck-timeout=%s, --bypassed-scheduler-names=%s]\nsteps: [%s]",
		pick("10s", "1m"), pick("0s", "10s", "1m"), pick("0s", "0s", "12s"),
		pick("0s", "2s", "43s"), pick("", "default-scheduler"), strings.Join(steps, ", "))
	return w
}

// randomBudgets is a randomWorld whose groups share budgets.
func randomBudgets(seed uint64) world {
	w := randomWorld(seed)
	w.settings = fmt.Sprintf("budgets: [{name: gpus, groups: ['g[01]'], limits: {nvidia.com/gpu: %d}}, "+
		"{name: spend, groups: ['g[12]'], limits: {pricePerHour: %d}}]\n", 16+4*(seed%5), 2+seed%3)
	return w
}

// randomHostPorts is a randomWorld whose Deployment has a host port.
func randomHostPorts(seed uint64) world {
	const port = "initContainers: [{name: i, image: i, restartPolicy: Always, " +
		"ports: [{containerPort: 80, hostPort: 80}]}]"
	w := randomWorld(seed)
	w.files["web.yaml"] = deployment("web", 2+int(seed%4), podSpec(1, port))
	return w
}

// randomTenants adds and changes the quota of one namespace at a time. Its jobs take whole nodes of a fixed
// group, so the order of ties does not show in its report.
func randomTenants(seed uint64) world {
	rng := rand.New(rand.NewPCG(seed, 0))
	teams := []string{"a", "b", "c"}
	w := world{
		groups: []string{
			fixed(20),
			"name: own, tenant: {namespace: a}, maxSize: 9, " + testjobs.Node,
		},
		files: map[string]string{"jobs.csv": testjobs.Mix{
			Seed: seed, Jobs: 40, Tenants: teams[1:], Span: 15 * time.Minute, MeanRun: 2 * time.Minute, Sizes: []int{8},
		}.CSV()},
	}
	own := "nodeSelector: {" + nodegroup.GroupLabel + ": own}, tolerations: [{operator: Exists}]"
	w.files["web.yaml"] = deployment("web", 4, podSpec(6, own))
	steps := []string{"{apply: [web.yaml]}", "{replay: {trace: jobs.csv}}"}
	for minute := range 12 {
		name := fmt.Sprint("quota-", minute, ".yaml")
		w.files[name] = testjobs.Quota(teams[rng.IntN(len(teams))], 8+4*rng.IntN(6))
		steps = append(steps, fmt.Sprintf("{at: %dm, apply: [%s]}", minute, name))
	}
	w.fields = "timers: short\nautoscalerFlags: [--scan-interval=5s]\n" +
		"steps: [" + strings.Join(steps, ", ") + "]"
	return w
}

// randomManifests has Jobs, CronJobs, gangs and Deployments from manifests, under cluster-autoscaler's own timers.
func randomManifests(seed uint64) world {
	w, steps := randomStandstill(seed)
	w.fields = "timers: stock\nsteps: [" + strings.Replace(steps, "waitFor: jobs", "wait: 1h", 1) + "]"
	return w
}

func TestTheShortcutsChangeNothingInTheReport(t *testing.T) {
	seeds, _ := strconv.ParseUint(cmp.Or(os.Getenv("SHORTCUT_SEEDS"), "40"), 10, 64)
	outcome := func(w world) *report.Report {
		result, err := w.try(t)
		testcheck.Equal(t, "violations", nil, result.Violations)
		result.Passed = err == nil
		// The text of a wait that is over quotes figures from whenever it was last explained. Its reason is compared.
		for i, wait := range result.LongestWaits {
			if wait.Started {
				result.LongestWaits[i].Detail = ""
			}
		}
		return result
	}
	for name, generate := range map[string]func(seed uint64) world{
		"traces": randomWorld, "manifests": randomManifests, "flavors": randomFlavors, "budgets": randomBudgets,
		"host ports": randomHostPorts, "tenants": randomTenants,
	} {
		t.Run(name, func(t *testing.T) {
			grants := 0
			for seed := range seeds {
				w := generate(seed)
				got := outcome(w)
				w.exhaustive = true
				if diff := gocmp.Diff(outcome(w), got, cmpopts.EquateApprox(1e-9, 1e-9)); diff != "" {
					t.Fatalf("seed %d (-exhaustive +got):\n%s\n%s\n%s", seed, diff, w.groups, w.fields)
				}
				grants += len(got.Events)
			}
			if grants < int(seeds) {
				t.Errorf("got %d grants in %d runs, want at least one for each", grants, seeds)
			}
		})
	}
}
