package source

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const (
	corePath      = "/api/v1/resourcequotas"
	workspacePath = "/apis/quota.kubesphere.io/v1alpha2/resourcequotas"
)

// server lists and watches what it is given, by path. Any other path is not found.
type server struct {
	mu    sync.Mutex
	items map[string]string
	// refused holds the status for "list PATH" or "watch PATH".
	refused map[string]int
	events  map[string]chan string
}

func coreQuota(cores, used string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "ResourceQuota",
		"metadata": {"namespace": "a", "name": "q", "resourceVersion": "2"},
		"spec": {"hard": {"cpu": %q}}, "status": {"used": {"cpu": %q}}}`, cores, used)
}

func workspaceQuota(cores string) string {
	return fmt.Sprintf(`{"apiVersion": "quota.kubesphere.io/v1alpha2", "kind": "ResourceQuota",
		"metadata": {"name": "w", "resourceVersion": "2"}, "spec": {"quota": {"hard": {"cpu": %q}}}}`, cores)
}

func serve(t *testing.T) (*server, *Reader) {
	s := &server{
		items:   map[string]string{"/api/v1/namespaces": `{"metadata": {"name": "a"}}`, corePath: coreQuota("4", "0")},
		refused: map[string]int{},
		events:  map[string]chan string{corePath: make(chan string), workspacePath: make(chan string)},
	}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	reader, err := NewReader(&rest.Config{Host: listening.URL, QPS: -1})
	testcheck.NoError(t, err)
	return s, reader
}

func (s *server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, verb := r.URL.Path, "list"
	if r.URL.Query().Has("watch") {
		verb = "watch"
	}
	var items string
	var status int
	s.change(func() { items, status = s.items[path], s.refused[verb+" "+path] })
	w.Header().Set("Content-Type", "application/json")
	switch {
	case status != 0:
		w.WriteHeader(status)
	case items == "":
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("sendInitialEvents"):
		w.WriteHeader(http.StatusUnprocessableEntity)
	case verb == "list" && strings.HasPrefix(path, "/apis/"):
		_, _ = fmt.Fprintf(w, `{"kind": "ResourceQuotaList", "items": [%s]}`, items)
	case verb == "list":
		_, _ = fmt.Fprintf(w, `{"items": [%s]}`, items)
	default:
		for http.NewResponseController(w).Flush() == nil {
			select {
			case <-r.Context().Done():
				return
			case object := <-s.events[path]:
				_, _ = fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`, object)
			}
		}
	}
}

func limits(reading Reading) string {
	if err := reading.Err(); err != nil {
		return err.Error()
	}
	var parts []string
	for _, q := range reading.Quotas {
		parts = append(parts, q.Object.Name+"="+q.Spec.Hard.Cpu().String())
	}
	return strings.Join(parts, " ")
}

func TestRead(t *testing.T) {
	const discovery = "/apis/quota.kubesphere.io/v1alpha2"
	for name, c := range map[string]struct {
		edit func(*server)
		want string
	}{
		"a kind that is not installed": {func(*server) {}, "<q=4>"},
		"one that is":                  {func(s *server) { s.items[workspacePath] = workspaceQuota("9") }, "<q=4 w=9>"},
		"a 403 for a kind that is not installed": {
			func(s *server) { s.refused["list "+workspacePath] = http.StatusForbidden }, "<q=4>",
		},
		"a 403 for one that is": {
			func(s *server) { s.refused["list "+workspacePath], s.items[discovery] = http.StatusForbidden, "{}" },
			"cannot read kubesphere quotas",
		},
		"a quota that does not parse": {
			func(s *server) { s.items[workspacePath] = workspaceQuota("lots") },
			"cannot read kubesphere quotas: ResourceQuota w: spec",
		},
		"no namespaces": {
			func(s *server) { s.refused["list /api/v1/namespaces"] = http.StatusForbidden }, "cannot read core quotas",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, reader := serve(t)
			c.edit(s)
			testcheck.Contains(t, "the reading", "<"+limits(reader.Read(t.Context()))+">", c.want)
		})
	}
}

func TestCachedReadsFromTheWatch(t *testing.T) {
	s, reader := serve(t)
	go reader.Watch(t.Context())
	cached := func() string { return limits(reader.Cached(t.Context())) }
	s.events[corePath] <- coreQuota("8", "0")
	testcheck.Eventually(t, "the changed limit", "q=8", cached)
	testcheck.Equal(t, "what the API server would list", "q=4", limits(reader.Read(t.Context())))

	s.change(func() { s.items[workspacePath] = workspaceQuota("9") })
	testcheck.Equal(t, "at once after a CRD is installed", "q=8 w=9", cached())
}

func TestAChangeOfStatusAloneKeepsTheSlice(t *testing.T) {
	_, reader := serve(t)
	items := &reader.kinds[0].items
	update := func(cores, used string) **parsedObject {
		var quota corev1.ResourceQuota
		testcheck.NoError(t, json.Unmarshal([]byte(coreQuota(cores, used)), &quota))
		items.Update(types.NamespacedName{Name: "q"}, parseCore(&quota))
		return &items.List()[0]
	}
	first := update("4", "0")
	if update("4", "1") != first {
		t.Error("got a new slice after a change of status alone, want the same one")
	}
	if update("5", "1") == first {
		t.Error("got the same slice after a change of spec, want a new one")
	}
}

func TestWithoutThePermissionToWatchItLists(t *testing.T) {
	s, reader := serve(t)
	s.refused["watch "+corePath] = http.StatusForbidden
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
	go reader.Watch(klog.NewContext(t.Context(), logger))
	testcheck.Eventually(t, "warnings", 1, func() int {
		logs := logger.GetSink().(ktesting.Underlier).GetBuffer().String()
		return strings.Count(logs, `permission="watch resourcequotas"`)
	})
	s.change(func() { s.items[corePath] = coreQuota("8", "0") })
	testcheck.Equal(t, "at once after a change", "q=8", limits(reader.Cached(t.Context())))
}

func TestAnOptionalSource(t *testing.T) {
	const path = "/apis/capsule.clastix.io/v1beta2/tenants"
	const tenant = `{"apiVersion": "capsule.clastix.io/v1beta2", "kind": "Tenant", "metadata": {"name": "t"},
		"spec": {"resourceQuotas": {"items": [{"hard": {"cpu": 7}}]}}}`
	for name, c := range map[string]struct {
		edit func(*server)
		want string
	}{
		"is read": {func(s *server) { s.items[path] = tenant }, "<q=4 t=7>"},
		"in an older version": {
			func(s *server) { s.items[strings.Replace(path, "beta2", "beta1", 1)] = tenant }, "<q=4 t=7>",
		},
		"is skipped after a 403": {func(s *server) { s.refused["list "+path] = http.StatusForbidden }, "<q=4>"},
		"but not after another failure": {
			func(s *server) { s.refused["list "+path] = http.StatusInternalServerError }, "cannot read capsule quotas",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, reader := serve(t)
			c.edit(s)
			testcheck.Contains(t, "the reading", "<"+limits(reader.Read(t.Context()))+">", c.want)
		})
	}
}

func TestAPartOfKueuesTreeIsNotUsed(t *testing.T) {
	const prefix = "/apis/kueue.x-k8s.io/v1beta2/"
	s, reader := serve(t)
	s.items[prefix+"clusterqueues"] = `{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue",
		"metadata": {"name": "main"}}`
	testcheck.Equal(t, "queues", 1, len(reader.Read(t.Context()).queues.All()))

	s.change(func() { s.refused["list "+prefix+"cohorts"] = http.StatusForbidden })
	reading := reader.Read(t.Context())
	testcheck.NoError(t, reading.Err())
	testcheck.Equal(t, "queues without their cohorts", 0, len(reading.queues.All()))
	testfiles.WantError(t, reading.queues.Unreadable, "may not list cohorts.kueue.x-k8s.io")
}
