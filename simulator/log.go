package simulator

import (
	"errors"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/quotamark/quotamark/simulator/internal/outdir"
)

// logTo sends klog's output to a new file, until the function that it returns is called.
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
