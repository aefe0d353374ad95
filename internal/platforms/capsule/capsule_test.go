package capsule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const badSelector = "{matchExpressions: [{key: k, operator: Near}]}"

var oilOwner = []metav1.OwnerReference{{APIVersion: Group + "/v1beta2", Kind: "Tenant", Name: "oil"}}

// testNamespaces has two namespaces of the tenant oil, one by its label and one by its owner, and one of no tenant.
var testNamespaces = []*corev1.Namespace{
	{ObjectMeta: metav1.ObjectMeta{Name: "dev", Labels: map[string]string{TenantLabel: "oil", "env": "dev"}}},
	{ObjectMeta: metav1.ObjectMeta{Name: "prod", Labels: map[string]string{"env": "prod"}, OwnerReferences: oilOwner}},
	{ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{"env": "prod"}}},
}

// object returns the manifest of a cluster-scoped object.
func object(kind, name, spec string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func decode(t *testing.T, manifests []string) *Objects {
	t.Helper()
	var all []metav1.Object
	for _, manifest := range manifests {
		data, err := yaml.YAMLToJSON([]byte(manifest))
		testcheck.NoError(t, err)
		var header platforms.Object
		platforms.Decode(data, &header)
		into := map[string]platforms.Resource{
			"Tenant":              &Tenant{},
			"GlobalResourceQuota": &GlobalResourceQuota{},
			"ResourcePool":        &ResourcePool{},
			"ResourcePoolClaim":   &ResourcePoolClaim{},
		}[header.Kind]
		platforms.Decode(data, into)
		all = append(all, into)
	}
	return Collect(all)
}

func describeLimits(hard corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		quantity := hard[name]
		parts = append(parts, string(name)+"="+quantity.String())
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func TestQuotas(t *testing.T) {
	const prodRule = "rules: [{namespaceSelector: {matchLabels: {env: prod}}, quota: [{name: big, hard: {cpu: 4}}]}]"
	tenant := func(spec string) []string { return []string{object("Tenant", "oil", spec)} }
	for name, c := range map[string]struct {
		manifests     []string
		want, wantErr string
	}{
		"a tenant's quota is joint by default": {
			manifests: tenant("resourceQuotas: {items: [{hard: {cpu: 8}}]}"),
			want:      "Tenant oil, joint true, {cpu=8} in [dev prod]",
		},
		"the scope Namespace": {
			manifests: tenant("resourceQuotas: {scope: Namespace, items: [{hard: {cpu: 8}}]}"),
			want:      "Tenant oil, joint false, {cpu=8} in [dev prod]",
		},
		"an unknown scope": {
			manifests: tenant("resourceQuotas: {scope: Cluster}"),
			want:      "Tenant oil, joint true, {} in [dev prod]",
			wantErr:   `spec.resourceQuotas.scope: want Tenant or Namespace, got "Cluster"`,
		},
		"a bad quantity": {
			manifests: tenant("resourceQuotas: {items: [{hard: {cpu: lots}}]}"),
			want:      "Tenant oil, joint true, {} in [dev prod]",
			wantErr:   "Tenant oil: spec.resourceQuotas.items[0].hard[cpu]: ",
		},
		"a rule selects within its tenant": {
			manifests: tenant(prodRule),
			want:      "GlobalResourceQuota oil-big, joint true, {cpu=4} in [prod]",
		},
		"a rule with a bad selector covers the whole tenant": {
			manifests: tenant("rules: [{namespaceSelector: " + badSelector + ", quota: [{name: big}]}]"),
			want:      "GlobalResourceQuota oil-big, joint true, {} in [dev prod]",
			wantErr:   "spec.rules[0].namespaceSelector: ",
		},
		"an existing GlobalResourceQuota replaces its rule": {
			manifests: append(tenant(prodRule), object("GlobalResourceQuota", "oil-big",
				"namespaceSelectors: [{matchLabels: {env: prod}}], quota: {hard: {cpu: 6}}")),
			want: "GlobalResourceQuota oil-big, joint true, {cpu=6} in [prod other]",
		},
		"a GlobalResourceQuota with a bad selector covers nothing": {
			manifests: []string{object("GlobalResourceQuota", "all", "namespaceSelectors: ["+badSelector+"]")},
			want:      "GlobalResourceQuota all, joint true, {} in []",
			wantErr:   "spec.namespaceSelectors: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			quotas := decode(t, c.manifests).Quotas()
			if len(quotas) != 1 {
				t.Fatalf("got %d quotas, want 1", len(quotas))
			}
			q := quotas[0]
			var selected []string
			for _, ns := range testNamespaces {
				if q.Selects(ns) {
					selected = append(selected, ns.Name)
				}
			}
			got := fmt.Sprintf("%s %s, joint %t, %s in %v",
				q.Object.Kind, q.Object.Name, q.Joint, describeLimits(q.Spec.Hard), selected)
			testcheck.Equal(t, "quota", c.want, got)
			testcheck.Equal(t, "has an error", c.wantErr != "", q.Err != nil)
			testcheck.Contains(t, "error", fmt.Sprint(q.Err), c.wantErr)
		})
	}
}

func TestParentOf(t *testing.T) {
	const item = "items: [{hard: {cpu: 8}}]"
	for name, c := range map[string]struct{ manifest, wantKind, wantName string }{
		"a joint quota of a tenant": {object("Tenant", "oil", "resourceQuotas: {"+item+"}"), "Tenant", "oil"},
		"the scope Namespace":       {object("Tenant", "oil", "resourceQuotas: {scope: Namespace, "+item+"}"), "", ""},
		"a global quota":            {object("GlobalResourceQuota", "all", ""), "GlobalResourceQuota", "all"},
	} {
		derived := decode(t, []string{c.manifest}).Quotas()[0].ResourceQuotaIn("dev")
		derived.OwnerReferences = oilOwner
		gotKind, gotName := ParentOf(&derived.ObjectMeta)
		testcheck.Equal(t, name, []string{c.wantKind, c.wantName}, []string{gotKind, gotName})
	}
}

func TestFixed(t *testing.T) {
	pool := func(name, spec string) string {
		return object("ResourcePool", name, "selectors: [{matchLabels: {env: dev}}], "+spec)
	}
	// A claim on an earlier day is older.
	claim := func(namespace, name string, day int, spec string) string {
		const format = `{kind: ResourcePoolClaim, spec: {%s},
  metadata: {namespace: %s, name: %s, creationTimestamp: "2026-01-%02dT00:00:00Z"}}`
		return fmt.Sprintf(format, spec, namespace, name, day)
	}
	const eightCPUs = "quota: {hard: {cpu: 8}}"
	threeClaims := []string{
		claim("dev", "c", 1, "pool: p, claim: {cpu: 5}"),
		claim("dev", "b", 2, "pool: p, claim: {cpu: 4}"),
		claim("dev", "a", 3, "pool: p, claim: {cpu: 2}"),
	}
	for name, c := range map[string]struct{ manifests, want, wantProblems []string }{
		"the scope Namespace gives each namespace the limits": {
			manifests: []string{
				object("Tenant", "oil", "resourceQuotas: {scope: Namespace, items: [{hard: {cpu: 8}}]}"),
			},
			want: []string{"dev/capsule-oil-0 {cpu=8}", "prod/capsule-oil-0 {cpu=8}"},
		},
		"a joint quota is not fixed": {
			manifests: []string{object("Tenant", "oil", "resourceQuotas: {items: [{hard: {cpu: 8}}]}")},
		},
		"defaultsZero limits what has no default": {
			manifests: []string{
				pool("p", "quota: {hard: {cpu: 8, pods: 9}}, defaults: {cpu: 1}, config: {defaultsZero: true}"),
			},
			want: []string{"dev/capsule-pool-p {cpu=1 pods=0}"},
		},
		"claims bind by age, and a small one passes one that waits": {
			manifests:    append([]string{pool("p", eightCPUs)}, threeClaims...),
			want:         []string{"dev/capsule-pool-p {cpu=7}"},
			wantProblems: []string{"dev/b: spec.claim: it waits"},
		},
		"orderedQueue lets none pass": {
			manifests:    append([]string{pool("p", eightCPUs+", config: {orderedQueue: true}")}, threeClaims...),
			want:         []string{"dev/capsule-pool-p {cpu=5}"},
			wantProblems: []string{"dev/b: spec.claim: it waits", "dev/a: spec.claim: it waits"},
		},
		"a claim without a pool gets the last with room": {
			manifests: []string{
				pool("p", eightCPUs), pool("q", eightCPUs),
				claim("dev", "a", 1, "claim: {cpu: 6}"), claim("dev", "b", 2, "claim: {cpu: 5}"),
			},
			want: []string{"dev/capsule-pool-p {cpu=5}", "dev/capsule-pool-q {cpu=6}"},
		},
		"claims that cannot bind": {
			manifests: []string{
				pool("p", eightCPUs),
				claim("prod", "a", 1, "pool: p, claim: {cpu: 1}"),
				claim("dev", "b", 2, "pool: gone, claim: {cpu: 1}"),
				claim("dev", "c", 3, "claim: {memory: 1Gi}"),
			},
			want:         []string{"dev/capsule-pool-p {}"},
			wantProblems: []string{"is not for its namespace", `"gone" does not exist`, "spec.pool: is empty"},
		},
		"an unreadable pool allows no pod": {
			manifests:    []string{pool("p", "quota: {hard: {cpu: lots}}")},
			want:         []string{"dev/capsule-pool-p {pods=0}"},
			wantProblems: []string{"ResourcePool p: spec.quota.hard[cpu]: "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fixed, problems := decode(t, c.manifests).FixedQuotas(testNamespaces)
			var got []string
			for _, q := range fixed {
				got = append(got, q.Namespace+"/"+q.Name+" "+describeLimits(q.Spec.Hard))
			}
			testcheck.Equal(t, "quotas", c.want, got)
			testcheck.Equal(t, "number of problems", len(c.wantProblems), len(problems))
			testcheck.Contains(t, "problems", fmt.Sprint(problems), c.wantProblems...)
		})
	}
}
