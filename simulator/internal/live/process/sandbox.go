// Package process runs the simulator's children, and ensures that neither
// they nor their files outlive the run, however it ends.
package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// Marker is the first argument that asks a program to run as a component.
const Marker = "__component"

// Sandbox is a private temporary directory and the processes that work in it.
type Sandbox struct {
	// Dir is the directory, and every child's working directory.
	Dir string

	executable, logs string
	janitor          *exec.Cmd
	janitorStdin     io.Closer
	died             chan error

	mu       sync.Mutex
	children map[*Child]struct{}
	closed   bool
}

// NewSandbox returns an empty sandbox. The executable must run components, and
// each child's output is appended to a file in logs.
func NewSandbox(executable, logs string) (*Sandbox, error) {
	if err := os.MkdirAll(logs, 0o750); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "quotamark-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		Dir:        dir,
		executable: executable,
		logs:       logs,
		died:       make(chan error, 1),
		children:   map[*Child]struct{}{},
	}
	// In a session of its own, the janitor survives even a SIGKILL of the whole process group.
	s.janitor = exec.Command(executable, Marker, "janitor", dir) //nolint:noctx // it must outlive any context
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.janitorStdin, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the janitor: %w", err), os.RemoveAll(dir))
	}
	return s, nil
}

// Sweep is the janitor's work. It waits for its standard input to close, which the
// kernel does if the simulator is killed, and removes the directory.
func Sweep(stdin io.Reader, dir string) (err error) {
	_, _ = io.Copy(io.Discard, stdin) // an error means the same as EOF
	// A child that is dying may write once more, so go on until two looks find nothing.
	for clean, tries := 0, 0; clean < 2 && tries < 100; tries++ {
		if _, missing := os.Lstat(dir); missing != nil {
			clean++
		} else {
			clean, err = 0, os.RemoveAll(dir)
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// Died yields the first vital child that ended without being told to.
func (s *Sandbox) Died() <-chan error { return s.died }

// Fail reports a failure as if a vital child had died.
func (s *Sandbox) Fail(err error) {
	select {
	case s.died <- err:
	default:
	}
}

// Close kills every child and removes the directory.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	s.closed = true
	children := s.children
	s.children = nil
	s.mu.Unlock()

	var wg sync.WaitGroup
	for child := range children {
		wg.Go(child.Kill)
	}
	wg.Wait()
	return errors.Join(s.janitorStdin.Close(), s.janitor.Wait())
}
