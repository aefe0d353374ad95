// Package process runs the simulator's child processes, and ensures that neither they nor their files outlive the run,
// however it ends.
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

// ComponentArg is the first argument that makes the simulator's executable run as a component, such as etcd.
const ComponentArg = "__component"

// Sandbox is a private temporary directory and the processes that work in it.
type Sandbox struct {
	// Dir is the directory, and every child's working directory.
	Dir string

	executable, logs string
	// janitor is the process that removes Dir once janitorStdin is closed. See RunJanitor.
	janitor      *exec.Cmd
	janitorStdin io.Closer
	died         chan error

	// mu guards children and closed.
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
	s.janitor = exec.Command(executable, ComponentArg, "janitor", dir) //nolint:noctx // it must outlive any context
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s.janitorStdin, err = s.janitor.StdinPipe()
	if err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the janitor: %w", err), os.RemoveAll(dir))
	}
	return s, nil
}

// RunJanitor is the body of the janitor process. It waits for its standard input to close, which also happens if the
// simulator is killed, and then removes the directory.
func RunJanitor(stdin io.Reader, dir string) (err error) {
	_, _ = io.Copy(io.Discard, stdin) // an error means the same as EOF
	// A dying child may write once more, so continue until two checks in a row find no directory.
	cleanChecks := 0
	for tries := 0; cleanChecks < 2 && tries < 100; tries++ {
		if _, statErr := os.Lstat(dir); statErr != nil {
			cleanChecks++
		} else {
			cleanChecks = 0
			err = os.RemoveAll(dir)
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

// Died returns a channel that receives the first failure: the unexpected exit of a critical child, or an error passed
// to Fail.
func (s *Sandbox) Died() <-chan error { return s.died }

// Fail reports a failure on the Died channel. It drops the error if an earlier one is still unread.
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
