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
	// Name names the log file.
	Name string
	// Component is one of the executable's components. Or else Path is another program.
	Component, Path string
	Args, Env       []string
	// Vital reports an unexpected exit on the sandbox's Died channel.
	Vital bool
}

// Child is a running process.
type Child struct {
	name, log string
	process   *os.Process
	killed    atomic.Bool
	done      chan struct{}
	exit      string
}

// Start runs a child in the sandbox.
func (s *Sandbox) Start(spec Spec) (*Child, error) {
	if spec.Component != "" {
		spec.Path, spec.Args = s.executable, append([]string{Marker, spec.Component}, spec.Args...)
	}
	child := &Child{name: spec.Name, log: filepath.Join(s.logs, spec.Name+".log"), done: make(chan struct{})}
	log, err := os.OpenFile(child.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(spec.Path, spec.Args...) //nolint:noctx // Close ends it, and waits
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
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
		// The death signal follows the thread that started the child, not the process.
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
		if spec.Vital && !child.killed.Load() {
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

// Log is the path of the child's output.
func (c *Child) Log() string { return c.log }

// Done is closed when the child has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Kill ends the child and waits for that.
func (c *Child) Kill() {
	c.killed.Store(true)
	select {
	case <-c.done:
	default:
		_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) // the group, for a program behind a wrapper script
		<-c.done
	}
}

// Err describes an ended child, with the tail of its log.
func (c *Child) Err() error {
	<-c.done
	return fmt.Errorf("%s died (%s); the end of %s:\n%s", c.name, c.exit, c.log, tail(c.log))
}

func tail(path string) string {
	const lines, width = 15, 400
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-16<<10, io.SeekEnd) // fails for a short file, which is then read whole
	text, _ := io.ReadAll(file)
	all := strings.Split(strings.TrimSpace(string(text)), "\n")
	all = all[max(len(all)-lines, 0):]
	for i, line := range all {
		all[i] = "    " + line[:min(len(line), width)]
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
