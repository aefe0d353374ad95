package builder

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/nodegroup"
)

// Upstream is a provider of real nodes to stand in front of. It has either Provider or Address.
type Upstream struct {
	// Provider names a provider of the cluster-autoscaler that Quotamark is compiled into, such as aws.
	Provider string `json:"provider,omitempty"`
	// CloudConfig is that provider's --cloud-config. Like all paths, it is relative to this file.
	CloudConfig string `json:"cloudConfig,omitempty"`
	// Address is the host and port of an externalgrpc server, which serve is a proxy for.
	Address string `json:"address,omitempty"`
	// Cert, Key and CACert are the files for mutual TLS with that server.
	Cert   string `json:"cert,omitempty"`
	Key    string `json:"key,omitempty"`
	CACert string `json:"cacert,omitempty"`
	// HoldTimeout is how long a scale-up stays charged if the provider never shows it. The default is 3m.
	HoldTimeout *metav1.Duration `json:"holdTimeout,omitempty"`
	// Groups gives the provider's groups their tenants and prices. The first match counts, and a group with none is
	// shared.
	Groups []GroupRule `json:"groups,omitempty"`
}

// GroupRule describes some of an upstream provider's groups. It needs Match, Selector or both.
type GroupRule struct {
	// Match is a pattern for the group's ID, in which * stands for any text.
	Match string `json:"match,omitempty"`
	// Selector selects by the labels of the group's node.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Tenant dedicates the groups to one tenant. If it is omitted, they are shared.
	Tenant *nodegroup.Tenant `json:"tenant,omitempty"`
	// Rounding says whether the last node may exceed a quota's limit (up) or not (down). The default is down.
	Rounding string `json:"rounding,omitempty" jsonschema:"enum=down,enum=up"`
	// Price is the cost of one node for one hour, for budgets.
	Price *float64 `json:"price,omitempty" jsonschema:"minimum=0"`
}

// resolvePaths joins the relative paths to dir, the configuration file's directory.
func (u *Upstream) resolvePaths(dir string) {
	for _, file := range []*string{&u.CloudConfig, &u.Cert, &u.Key, &u.CACert} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(dir, *file)
		}
	}
}

// ruleField returns the path of a field of the i-th rule.
func ruleField(i int, name string) string { return fmt.Sprintf("upstream.groups[%d].%s", i, name) }

// check adds the invalid settings to errs.
func (u *Upstream) check(errs *fieldErrors) {
	hasTLS := u.Cert+u.Key+u.CACert != ""
	switch {
	case (u.Provider == "") == (u.Address == ""):
		errs.add("upstream", "give either provider, to be compiled in, or address, for serve")
	case u.Provider == cloudprovider.Name:
		errs.add("upstream.provider", "name the provider of the real nodes, such as aws")
	case u.Provider != "" && hasTLS:
		errs.add("upstream.cert", "cert, key and cacert go with address; a provider reads its own cloudConfig")
	case u.Address != "" && u.CloudConfig != "":
		errs.add("upstream.cloudConfig", "goes with provider; the server at address has its own configuration")
	case hasTLS && (u.Cert == "" || u.Key == "" || u.CACert == ""):
		errs.add("upstream.cert", "cert, key and cacert go together")
	}
	if _, _, err := net.SplitHostPort(u.Address); u.Address != "" && err != nil {
		errs.add("upstream.address", "want HOST:PORT: %v", err)
	}
	if u.HoldTimeout != nil && u.HoldTimeout.Duration < time.Second {
		errs.add("upstream.holdTimeout", "must be at least 1s")
	}
	for i, rule := range u.Groups {
		if rule.Match == "" && rule.Selector == nil {
			errs.add(ruleField(i, "match"), `needs match or selector; write match: "*" for all groups`)
		}
		checkPattern(ruleField(i, "match"), rule.Match, errs)
		if _, err := metav1.LabelSelectorAsSelector(rule.Selector); err != nil {
			errs.add(ruleField(i, "selector"), "%v", err)
		}
		for _, e := range checkOwnership(rule.Tenant, rule.Rounding, rule.Price) {
			errs.add(ruleField(i, e.field), "%s", e.cause)
		}
	}
}

func checkPattern(field, pattern string, errs *fieldErrors) {
	if _, err := path.Match(pattern, ""); err != nil {
		errs.add(field, "%q is not a valid pattern: %v", pattern, err)
	}
}

// rules converts the valid rules.
func (u *Upstream) rules() (rules []guarded.Rule) {
	for _, from := range u.Groups {
		rule := guarded.Rule{
			Pattern: from.Match, Tenant: ptr.Deref(from.Tenant, nodegroup.Tenant{}),
			RoundUp: from.Rounding == roundUp, Price: from.Price,
		}
		if from.Selector != nil {
			rule.Selector, _ = metav1.LabelSelectorAsSelector(from.Selector)
		}
		rules = append(rules, rule)
	}
	return rules
}

func (u *Upstream) holdTimeout() time.Duration {
	return cmp.Or(u.HoldTimeout, &metav1.Duration{}).Duration
}
