package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/quotamark/quotamark/builder"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// served is a running quotamark serve.
type served struct {
	*command
	pb.CloudProviderClient
	address, metricsAddress string
}

func serve(t testing.TB, flags ...string) *served {
	t.Helper()
	return serveWith(t, filepath.Join(bin, "quotamark"), flags...)
}

func serveWith(t testing.TB, program string, flags ...string) *served {
	t.Helper()
	args := append([]string{"serve", "--address=127.0.0.1:0", "--metrics-address=127.0.0.1:0"}, flags...)
	s := &served{command: startPath(t, program, args...)}
	s.awaitOutput("Serving externalgrpc")
	s.address = regexp.MustCompile(`externalgrpc" address="([^"]+)"`).FindStringSubmatch(s.output())[1]
	s.metricsAddress = regexp.MustCompile(`health" address="([^"]+)"`).FindStringSubmatch(s.output())[1]
	s.CloudProviderClient = s.dial(insecure.NewCredentials())
	return s
}

func (s *served) dial(with credentials.TransportCredentials) pb.CloudProviderClient {
	connection := must(grpc.NewClient(s.address, grpc.WithTransportCredentials(with)))
	s.t.Cleanup(func() { _ = connection.Close() })
	return pb.NewCloudProviderClient(connection)
}

func (s *served) get(path string) string {
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.metricsAddress+path, nil))
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	return strings.TrimSpace(string(must(io.ReadAll(response.Body))))
}

func (s *served) increase(group string, delta int) error {
	_, err := s.NodeGroupIncreaseSize(s.t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: int32(delta)})
	return err
}

func (s *served) remove(group string, providerIDs ...string) error {
	request := &pb.NodeGroupDeleteNodesRequest{Id: group}
	for _, id := range providerIDs {
		request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{ProviderID: id})
	}
	_, err := s.NodeGroupDeleteNodes(s.t.Context(), request)
	return err
}

func deployment(name string, replicas int, requests string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},
  spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
    spec: {containers: [{name: main, image: none, resources: {requests: {%[3]s}}}]}}}}`, name, replicas, requests)
}

// kustomize returns the objects of a folder of the module.
func kustomize(t *testing.T, folder string) string {
	kustomizer := krusty.MakeKustomizer(krusty.MakeDefaultOptions())
	return string(must(must(kustomizer.Run(filesys.MakeFsOnDisk(), testfiles.InModule(t, folder))).AsYaml()))
}

// kubeconfigOf writes a kubeconfig with the token of a service account.
func (w *world) kubeconfigOf(namespace, name string) string {
	account := rest.CopyConfig(w.Config)
	token := must(w.client.CoreV1().ServiceAccounts(namespace).CreateToken(
		w.t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))
	account.BearerToken = token.Status.Token
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	check(w.t, controlplane.WriteKubeconfig(path, account))
	return path
}

func TestServeUnderTheShippedRBAC(t *testing.T) {
	t.Run("of this release", func(t *testing.T) {
		testServeUnder(t, testfiles.InModule(t, "deploy/cluster/rbac.yaml"))
	})
	t.Run("of the first release", func(t *testing.T) {
		missing := []string{
			"list and watch csinodes.storage.k8s.io", "list and watch persistentvolumes", "patch pods",
			"list and watch resourceclaims.resource.k8s.io", "list and watch resourceclaimtemplates.resource.k8s.io",
			"list and watch resourceslices.resource.k8s.io", "watch namespaces",
		}
		for _, kind := range source.Kinds() {
			if kind.Group == "" || strings.HasPrefix(kind.Group, "quota.") {
				missing = append(missing, "watch "+kind.DefinitionName())
			} else if !kind.ManifestOnly {
				missing = append(missing, "list and watch "+kind.DefinitionName())
			}
		}
		slices.Sort(missing)
		testServeUnder(t, "testdata/first-rbac.yaml", missing...)
	})
}

// testServeUnder runs quotamark serve under the given RBAC rules, and expects one warning for each missing permission.
func testServeUnder(t *testing.T, rbacFile string, missing ...string) {
	w := ownCluster(t).world(t)
	role, _, _ := strings.Cut(string(must(os.ReadFile(rbacFile))), "\n---")
	w.apply(kustomize(t, "deploy"))
	w.apply(role)
	kubeconfig := w.kubeconfigOf("quotamark", "quotamark")
	host := &hollowhost.Host{
		Sandbox:    w.sandbox,
		Client:     w.client,
		Namespace:  "kubemark",
		Kubeconfig: w.Kubeconfig,
		Capacity:   hollowhost.Measure(),
	}
	check(t, host.Start(t.Context()))

	// The shipped configuration, with the group given to a tenant. Hollow-node pods fit no node of 10Mi.
	config := strings.NewReplacer(
		"maxSize: 10", w.expand("maxSize: 10\n    isolate: false\n    tenant: {namespace: @}"),
		"16Gi", "10Mi",
	).Replace(string(must(os.ReadFile(testfiles.InModule(t, "deploy/host/config.yaml")))))
	w.apply(quota("requests.cpu: 10"), deployment("work", 5, "cpu: 2"))
	s := serve(t, "--config", testfiles.One(t, "config.yaml", config),
		"--kubeconfig", kubeconfig, "--host-kubeconfig", kubeconfig)
	equal(t, "health and readiness:\n"+s.output(), "ok ok", s.get("/healthz")+" "+s.get("/readyz"))

	check(t, s.increase("pool", 2))
	equal(t, "a request past the quota", codes.ResourceExhausted, status.Code(s.increase("pool", 1)))
	nodes := w.awaitNodes("pool", 2)
	metrics := s.get("/metrics")
	for _, line := range []string{
		`quotamark_group_size{group="pool"} 2`, `quotamark_group_headroom{group="pool"} 0`, `quotamark_leader 1`,
		`quotamark_quota_footprint{kind="ResourceQuota",namespace="@",quota="quota",resource="requests.cpu"} 8`,
		`quotamark_quota_limit{kind="ResourceQuota",namespace="@",quota="quota",resource="requests.cpu"} 10`,
		`quotamark_grants_total{group="pool"} 1`, `quotamark_granted_nodes_total{group="pool"} 2`,
		`quotamark_refusals_total{group="pool",reason="ceiling"} 1`, `quotamark_source_up{source="openshift"} 1`,
		`quotamark_call_duration_seconds_count{code="ResourceExhausted",method="NodeGroupIncreaseSize"} 1`,
	} {
		testcheck.Contains(t, "the metrics", metrics, w.expand(line)+"\n")
	}
	const wantEvents = "Pod WaitingForQuota, ResourceQuota QuotaLimitsNodes, ResourceQuota ScaleUpRefused"
	eventually(t, "Events that have the figures", wantEvents, func() string {
		must(s.Refresh(t.Context(), &pb.RefreshRequest{}))
		found := sets.New[string]()
		bySource := metav1.ListOptions{FieldSelector: "source=quotamark"}
		for _, event := range must(w.client.CoreV1().Events(w.name).List(t.Context(), bySource)).Items {
			if strings.Contains(event.Message, "requests.cpu: 8 of 10 taken") && event.Count == 1 {
				found.Insert(event.InvolvedObject.Kind + " " + event.Reason)
			}
		}
		return strings.Join(sets.List(found), ", ")
	})

	check(t, s.remove("pool", nodes[0].Spec.ProviderID, nodes[1].Spec.ProviderID))
	w.awaitNodes("pool", 0)
	controllers := must(w.client.CoreV1().ReplicationControllers("kubemark").List(t.Context(), metav1.ListOptions{}))
	equal(t, "controllers", 0, len(controllers.Items))
	check(t, s.Process.Signal(syscall.SIGTERM))
	s.finish(0)
	var warned []string
	warning := regexp.MustCompile(`RBAC permission is missing" permission="([^"]+)"`)
	for _, match := range warning.FindAllStringSubmatch(s.output(), -1) {
		warned = append(warned, match[1])
	}
	slices.Sort(warned)
	equal(t, "the permissions that it warns of", strings.Join(missing, "; "), strings.Join(warned, "; "))
	testcheck.Lacks(t, "the log", s.output(), "forbidden")
}

// identity is a certificate that is its own authority, for a server or a client.
type identity struct{ cert, key []byte }

func newIdentity() identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		IsCA:                  true,
		BasicConstraintsValid: true,
		NotAfter:              time.Now().Add(time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		Subject:               pkix.Name{CommonName: "test"},
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return identity{
		cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		key:  must(keyutil.MarshalPrivateKeyToPEM(key)),
	}
}

func TestMutualTLS(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	install := func(server, client identity) {
		for name, content := range map[string][]byte{"cert": server.cert, "key": server.key, "ca": client.cert} {
			check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	server, client, stranger := newIdentity(), newIdentity(), newIdentity()
	install(server, client)
	config := w.configFile(fourCores)
	s := serve(t, "--config", config, "--tls-cert", dir+"/cert", "--tls-key", dir+"/key", "--tls-client-ca", dir+"/ca")
	call := func(trusted identity, own ...identity) error {
		settings := &tls.Config{RootCAs: must(cert.NewPoolFromBytes(trusted.cert))}
		for _, id := range own {
			settings.Certificates = append(settings.Certificates, must(tls.X509KeyPair(id.cert, id.key)))
		}
		_, err := s.dial(credentials.NewTLS(settings)).GPULabel(t.Context(), &pb.GPULabelRequest{})
		return err
	}
	wantRejected := func(who string, err error) {
		t.Helper()
		if err == nil {
			t.Errorf("%s: the call succeeded, want it rejected", who)
		}
	}
	equal(t, "a client with a valid certificate", nil, call(server, client))
	wantRejected("a client with another's", call(server, stranger))
	wantRejected("a client with none", call(server))
	equal(t, "a client in plaintext", codes.Unavailable, status.Code(s.increase(w.name, 1)))

	renewed := newIdentity()
	install(renewed, stranger)
	equal(t, "the new client, after the files changed", nil, call(renewed, stranger))
	wantRejected("the old client", call(renewed, client))
	install(identity{}, identity{})
	equal(t, "the new client, while the files are broken", nil, call(renewed, stranger))

	start(t, "quotamark", "serve", "--config", config, "--address", ":0").finish(2, "--allow-plaintext")
	start(t, "quotamark", "serve", "--config", config, "--tls-cert", dir+"/cert").finish(2, "go together")
}

func TestOnlyTheLeaderGrants(t *testing.T) {
	w := newWorld(t)
	config := w.configFile(fourCores)
	leader, standby := serve(t, "--config", config), serve(t, "--config", config)
	equal(t, "readiness", "ok, not the leader", leader.get("/readyz")+", "+standby.get("/readyz"))
	check(t, leader.increase(w.name, 1))
	testfiles.WantError(t, standby.increase(w.name, 1), "not the leader")
	eventually(t, "the standby's MaxSize", 1, func() int32 {
		must(standby.Refresh(t.Context(), &pb.RefreshRequest{}))
		return must(standby.NodeGroups(t.Context(), &pb.NodeGroupsRequest{})).GetNodeGroups()[0].GetMaxSize()
	})

	check(t, leader.Process.Signal(syscall.SIGTERM))
	leader.finish(0)
	eventually(t, "the standby's readiness", "ok", func() string { return standby.get("/readyz") })
	check(t, standby.increase(w.name, 1))
	eventually(t, "controllers", 2, w.controllerCount)
}

func TestServeLogsAWarningOnce(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("nvidia.com/gpu: 4"))
	s := serve(t, "--config", w.configFile(fourCores), "--leader-elect=false")
	logged := func(warning string) {
		eventuallyContains(t, "the log", warning, func() string {
			must(s.Refresh(t.Context(), &pb.RefreshRequest{}))
			return s.output()
		})
	}
	ignored := w.expand("@/quota: Kubernetes ignores the key nvidia.com/gpu")
	logged(ignored)
	w.apply(quota("nvidia.com/gpu: 4, requests.cpu: 1"))
	logged("no node can ever fit")
	// A failed read replaces all other warnings, so each one lets them be logged once more.
	log := s.output()
	if got, most := strings.Count(log, ignored), 1+strings.Count(log, "no group can grow"); got > most {
		t.Errorf("%q was logged %d times, want at most %d:\n%s", ignored, got, most, log)
	}
}

func TestAnUnguardedStandbyShowsNoHeadroom(t *testing.T) {
	w := newWorld(t)
	config := w.config(fourCores)
	config.Unguarded = true
	standby := w.provider(config, builder.Options{Leading: func() bool { return false }})
	equal(t, "MaxSize", 0, standby.NodeGroups()[0].MaxSize())
}

func TestAMissingPermissionEndsTheStart(t *testing.T) {
	w := newWorld(t)
	for _, path := range []string{"/replicationcontrollers", "-system/pods", "/v1/pods", "/nodes"} {
		kubeconfig := w.proxied(t, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, path) {
				http.Error(out, "not for this account", http.StatusForbidden)
				return
			}
			next.ServeHTTP(out, r)
		})
		plan := start(t, "quotamark", "plan", "--config", w.configFile(fourCores), "--kubeconfig", kubeconfig)
		plan.finish(1, "not for this account")
	}
}
