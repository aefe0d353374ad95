package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/importer"
)

// ImportOptions say where a cluster's objects come from. Either Files or Kubeconfig is set.
type ImportOptions struct {
	// Files holds dumps, folders of them, or "-" for Stdin.
	Files []string
	Stdin io.Reader
	// Kubeconfig names a cluster, which is only read.
	Kubeconfig string
}

// ErrCluster is wrapped by the error for a cluster that cannot be read.
var ErrCluster = errors.New("cannot read the cluster")

// Import writes a scenario of a cluster into a directory, and returns what it has made and what it has left out.
// It overwrites no file, and writes none if it fails.
func Import(ctx context.Context, dir string, options ImportOptions) (summary string, _ error) {
	var dump importer.Dump
	if (len(options.Files) == 0) == (options.Kubeconfig == "") {
		return "", errors.New("give either -f DUMP or --kubeconfig FILE")
	}
	if err := dump.ReadFiles(options.Files, options.Stdin); err != nil {
		return "", err
	}
	if options.Kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", options.Kubeconfig)
		if err != nil {
			return "", yamlfile.FileError(options.Kubeconfig, err)
		}
		if err := dump.ReadCluster(ctx, config); err != nil {
			return "", fmt.Errorf("%w: %w", ErrCluster, err)
		}
	}
	if err := context.Cause(ctx); err != nil {
		return "", err
	}
	return dump.Write(dir)
}
