package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
)

// serveCloud starts an unguarded quotamark serve that stands in for a cloud. Its group pool has slow nodes of 4 cores.
func (w *world) serveCloud(flags ...string) *served {
	path := w.configFile("{name: pool, maxSize: 100, backend: kwok, bootTime: 2s, node: {resources: {cpu: 4}}}")
	check(w.t, os.WriteFile(path, append(must(os.ReadFile(path)), "unguarded: true\n"...), 0o600))
	return serve(w.t, append(flags, "--config", path, "--leader-elect=false")...)
}

// guardFile writes the configuration of a guard whose ledger is in the given namespace.
func (w *world) guardFile(namespace, fields string) string {
	const header = "apiVersion: quotamark/v1\nkind: Config\ncluster: {kubeconfig: %s, namespace: %s}\n"
	return testfiles.One(w.t, "guard.yaml", w.expand(fmt.Sprintf(header, w.Kubeconfig, namespace)+fields))
}

// maxSize refreshes the provider, and returns the maximum size of its first group.
func (s *served) maxSize() int32 {
	must(s.Refresh(s.t.Context(), &pb.RefreshRequest{}))
	return must(s.NodeGroups(s.t.Context(), &pb.NodeGroupsRequest{})).GetNodeGroups()[0].GetMaxSize()
}

func TestAGuardOfRealNodesUnderItsShippedRBAC(t *testing.T) {
	t.Parallel()
	w := ownCluster(t, kueue.Kinds...).world(t)
	check(t, w.StartKwok())
	w.apply(kustomize(t, "deploy/guard"))
	w.apply(testjobs.Flavor + testjobs.Queue("a", 8, ""))
	w.apply(quota("requests.cpu: 20"), deployment("work", 100, "cpu: 2"))

	// One identity serves as every party's certificate and authority.
	dir, id := t.TempDir(), newIdentity()
	certFile, keyFile := filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	check(t, os.WriteFile(certFile, id.cert, 0o600))
	check(t, os.WriteFile(keyFile, id.key, 0o600))
	tlsFlags := []string{"--tls-cert", certFile, "--tls-key", keyFile, "--tls-client-ca", certFile}
	cloud := w.serveCloud(tlsFlags...)
	config := w.guardFile("quotamark", fmt.Sprintf(`
upstream: {address: "%s", cert: %s, key: %s, cacert: %[2]s, groups: [{match: "po*", price: 1.5}, {match: gone}]}
budgets: [{name: spend, limits: {pricePerHour: 7}}]`, cloud.address, certFile, keyFile))
	account := w.kubeconfigOf("quotamark", "quotamark")
	guard := serve(t, append(tlsFlags, "--config", config, "--kubeconfig", account)...)
	guard.CloudProviderClient = guard.dial(credentials.NewTLS(&tls.Config{
		RootCAs:      must(cert.NewPoolFromBytes(id.cert)),
		Certificates: []tls.Certificate{must(tls.X509KeyPair(id.cert, id.key))},
	}))

	eventually(t, "MaxSize", 4, guard.maxSize)
	check(t, guard.increase("pool", 4))
	equal(t, "a request past the budget", codes.ResourceExhausted, status.Code(guard.increase("pool", 1)))
	w.awaitNodes("pool", 4)
	start(t, "quotamark", "plan", "--config", config).finish(0,
		"budget spend, pricePerHour: 6 of 7 taken", "upstream.groups[1] matches no group")
	eventually(t, "running pods", 8, func() int {
		running := metav1.ListOptions{FieldSelector: "status.phase=Running"}
		return len(must(w.client.CoreV1().Pods(w.name).List(t.Context(), running)).Items)
	})
	eventuallyContains(t, "the tenant's own plan", ": budget: ", func() string {
		guard.maxSize()
		return w.planAsTenant()
	})
	testcheck.Contains(t, "the tenant's own plan", w.planAsTenant(), w.expand("2 pods in @ (work-"),
		w.expand("90 pods in @ (Deployment work): rejected at admission: exceeded quota"), "requests.cpu   20     20")

	metrics := guard.get("/metrics")
	testcheck.Contains(t, "the metrics", metrics, `quotamark_budget_used{budget="spend",resource="pricePerHour"} 6`,
		`quotamark_refusals_total{group="pool",reason="budget"} 1`, `quotamark_source_up{source="upstream"} 1`,
		w.expand(`quotamark_quota_used{kind="ResourceQuota",namespace="@",quota="quota",resource="requests.cpu"} 16`))
	wantAllQueriedMetrics(t, metrics)

	check(t, cloud.Process.Signal(syscall.SIGTERM))
	cloud.finish(0)
	_, err := guard.Refresh(t.Context(), &pb.RefreshRequest{})
	equal(t, "Refresh while the cloud is down", codes.Unavailable, status.Code(err))
	testcheck.Contains(t, "the metrics", guard.get("/metrics"), `quotamark_source_up{source="upstream"} 0`)
	testcheck.Lacks(t, "the log", guard.output(), "forbidden", "permission is missing")
}

// planAsTenant returns the output of plan -n, for an account that has only the view role in the world's namespace.
func (w *world) planAsTenant() string {
	// The view role is an aggregate of this one, which no controller of this control plane fills in.
	w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view, namespace: @},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-view"},
  subjects: [{kind: ServiceAccount, name: default, namespace: @}]}`)
	plan := start(w.t, "quotamark", "plan", "-n", w.name, "--kubeconfig", w.kubeconfigOf(w.name, "default"))
	plan.awaitExit()
	return plan.output()
}

// wantAllQueriedMetrics checks that a scrape has every metric that the dashboard and the alerts name.
func wantAllQueriedMetrics(t *testing.T, scrape string) {
	for _, file := range []string{"dashboard.json", "alerts.yaml"} {
		text := string(must(os.ReadFile(testfiles.InModule(t, "deploy/chart/files/"+file))))
		names := regexp.MustCompile(`quotamark_\w+`).FindAllString(text, -1)
		equal(t, file+" names metrics", true, len(names) > 0)
		for _, name := range names {
			if !regexp.MustCompile(`\n` + name + `[{ ]`).MatchString(scrape) {
				t.Errorf("%s names %s, which serve does not export", file, name)
			}
		}
	}
}

func TestAnUpstreamThatCannotBeServedExits2(t *testing.T) {
	w := newWorld(t)
	for upstream, want := range map[string]string{
		"{provider: aws}":                                         "upstream.provider: only a cluster-autoscaler",
		`{address: "cloud.invalid:8086"}`:                         "would be called without TLS",
		`{address: "127.0.0.1:8086"}`:                             "is this server's own --address",
		`{address: "127.0.0.1:1", cert: no, key: no, cacert: no}`: "upstream.cert: ",
	} {
		config := w.guardFile("@", "upstream: "+upstream)
		start(t, "quotamark", "serve", "--config", config).finish(2, "guard.yaml:4", want)
		start(t, "quotamark", "plan", "--config", config, "-f", config).finish(2, "plan -f needs nodeGroups")
	}
}
