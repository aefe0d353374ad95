package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/cli/newfiles"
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

// ErrCluster is wrapped by the error that Import returns if it cannot read the cluster.
var ErrCluster = errors.New("cannot read the cluster")

// Import converts a cluster's objects into a scenario in dir, and returns a summary of what it has copied and what it
// has left out. It overwrites no file, and writes none if it fails.
func Import(ctx context.Context, dir string, options ImportOptions) (summary string, _ error) {
	if (len(options.Files) == 0) == (options.Kubeconfig == "") {
		return "", errors.New("give either -f DUMP or --kubeconfig FILE")
	}
	draft, err := os.MkdirTemp("", "quotamark-import-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	summary, err = interrupt.Run(ctx, 0, func() (string, error) {
		dump, err := options.read(ctx)
		if err != nil {
			return "", err
		}
		return dump.Write(draft)
	})
	if ctx.Err() != nil {
		return "", interrupt.ErrInterrupted
	}
	if err != nil {
		return "", err
	}
	return summary, newfiles.Write(dir, os.DirFS(draft))
}

// read loads the objects from the files or, if a kubeconfig is given, from its cluster.
func (o ImportOptions) read(ctx context.Context) (*importer.Dump, error) {
	dump := &importer.Dump{}
	if o.Kubeconfig == "" {
		return dump, dump.ReadFiles(o.Files, o.Stdin)
	}
	config, err := clientcmd.BuildConfigFromFlags("", o.Kubeconfig)
	if err != nil {
		return nil, yamlfile.FileError(o.Kubeconfig, err)
	}
	if err := dump.ReadCluster(ctx, config); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCluster, err)
	}
	return dump, nil
}
