package simulator

import (
	"errors"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/quotamark/quotamark/simulator/internal/outdir"
)

// prepareOutput clears the output directory of an earlier run's files, redirects the log into it, and returns its path.
// If out is empty, it creates a new directory in the working directory.
func prepareOutput(out string, writes outdir.Run) (_ string, closeLog func(), err error) {
	if out == "" {
		if out, err = os.MkdirTemp(".", "quotamark-run-"); err != nil {
			return "", nil, err
		}
	}
	if err := writes.Prepare(out); err != nil {
		return "", nil, err
	}
	closeLog, err = logTo(filepath.Join(out, outdir.ProviderLog))
	return out, closeLog, err
}

// logTo sends the whole process's klog output to a new file. Once closeFile has been called, the output is discarded.
func logTo(path string) (closeFile func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteString(outdir.LogHeader); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	klog.SetLogger(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(file))))
	// The logger stays: informers that are winding down would otherwise write to the terminal.
	return func() { _ = file.Close() }, nil
}
