package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/support"
)

// ReadCluster adds a cluster's objects to the dump, and writes nothing to the cluster. It skips a kind that is not
// installed or that it may not list, except for Nodes.
func (d *Dump) ReadCluster(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 50, 100
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	// Read everything as one file, since the meaning of an object may depend on the others.
	var dump bytes.Buffer
	// The kinds that are not simulated are listed only to report that they are left out.
	for _, kind := range slices.Concat(importedKinds, support.UnplayedKinds()) {
		list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return platforms.Client{Kind: kind, Dynamic: client}.List(ctx, options)
		})
		err := list.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			return json.NewEncoder(&dump).Encode(object)
		})
		isNeeded := kind.Name == nodeKind.Name
		switch {
		case err == nil, apierrors.IsNotFound(err) && !isNeeded:
		case apierrors.IsForbidden(err) && !isNeeded:
			d.denied = append(d.denied, kind.DefinitionName())
		default:
			return fmt.Errorf("cannot list %s at %s: %w", kind.DefinitionName(), config.Host, err)
		}
	}
	return d.ReadFiles([]string{"-"}, &dump)
}
