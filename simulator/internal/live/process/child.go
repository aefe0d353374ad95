package process

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
)

// Spec says what to run.
type Spec struct {
	// Name identifies the child in errors, and names its log file.
	Name string
	// Component names a component of the sandbox's executable to run. If it is empty, the program at Path runs.
	Component, Path string
	// Args are the arguments, and Env is added to this process's environment.
	Args, Env []string
	// Critical makes an unexpected exit fail the run, through the sandbox's Died channel.
	Critical bool
}

// Child is a running process.
type Child struct {
	name, log string
	process   *os.Process
	// killed is set by Kill, so that the exit does not count as a failure.
	killed atomic.Bool
	done   chan struct{}
	// exit describes the exit status. It is valid once done is closed.
	exit string
}

// Start runs a child in the sandbox.
func (s *Sandbox) Start(spec Spec) (*Child, error) {
	if spec.Component != "" {
		spec.Path = s.executable
		spec.Args = append([]string{ComponentArg, spec.Component}, spec.Args...)
	}
	child := &Child{name: spec.Name, log: filepath.Join(s.logs, spec.Name+".log"), done: make(chan struct{})}
	log, err := os.OpenFile(child.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(spec.Path, spec.Args...) //nolint:noctx // Close ends it, and waits
	cmd.Dir = s.Dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = append(append(os.Environ(), "TMPDIR="+s.Dir), spec.Env...)
	// In its own process group it gets no Ctrl-C, so the simulator decides the order of shutdown.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the run is over")
	}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the thread that started the child exits, so keep that thread for the child's
		// lifetime.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		child.process = cmd.Process
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // ProcessState tells more
		child.exit = cmd.ProcessState.String()
		close(child.done)
		if spec.Critical && !child.killed.Load() {
			s.Fail(child.Err())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.children, child)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", spec.Name, err)
	}
	s.children[child] = struct{}{}
	return child, nil
}

// Log returns the path of the file that has the child's output.
func (c *Child) Log() string { return c.log }

// Done returns a channel that is closed when the child has exited.
func (c *Child) Done() <-chan struct{} { return c.done }

// Kill kills the child's process group, and waits until the child has exited.
func (c *Child) Kill() {
	c.killed.Store(true)
	select {
	case <-c.done:
	default:
		_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) // the group, for a program behind a wrapper script
		<-c.done
	}
}

// Err waits until the child has exited, and returns an error with its exit status and the end of its log.
func (c *Child) Err() error {
	<-c.done
	return fmt.Errorf("%s died (%s); the end of %s:\n%s", c.name, c.exit, c.log, tail(c.log))
}

// tail returns the last lines of a file, truncated and indented for an error message.
func tail(path string) string {
	const maxLines, maxWidth = 15, 400
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-16<<10, io.SeekEnd) // fails for a short file, which is then read whole
	text, _ := io.ReadAll(file)
	all := strings.Split(strings.TrimSpace(string(text)), "\n")
	all = all[max(len(all)-maxLines, 0):]
	for i, line := range all {
		all[i] = "    " + line[:min(len(line), maxWidth)]
	}
	return strings.Join(all, "\n")
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Find returns the absolute path of a program, which it looks for in the working directory and then in PATH.
func Find(path string) (string, error) {
	if _, err := os.Stat(path); err == nil && !filepath.IsAbs(path) {
		path = "./" + path
	}
	found, err := exec.LookPath(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(found)
}
