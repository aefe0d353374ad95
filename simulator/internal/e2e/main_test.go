package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// scratch is a directory that lasts as long as the test binary. bin is the directory with the two programs.
var scratch, bin string

func TestMain(m *testing.M) {
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "e2e-"); err != nil {
		return 0, err
	}
	defer func() {
		err = errors.Join(err, closeShared())
		if code == 0 {
			err = errors.Join(err, os.RemoveAll(scratch))
		} else {
			fmt.Println("the logs are in", scratch)
		}
	}()
	if bin = os.Getenv("QUOTAMARK_BIN"); bin == "" {
		bin = scratch
		const programs = "github.com/quotamark/quotamark/cmd/..."
		build := exec.CommandContext(context.Background(), "go", "build", "-o", bin, programs)
		if out, err := build.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%w: %s", err, out)
		}
	}
	log, err := os.Create(filepath.Join(scratch, "provider.log"))
	if err != nil {
		return 0, err
	}
	klog.SetLogger(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log))))
	return m.Run(), nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns value, and panics on an error. Use it for calls that fail only if the test's own set-up is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// waitTimeout bounds every wait. It is generous, since no test here measures speed.
const waitTimeout = 3 * time.Minute

// poll waits until observe reports no problem. At the timeout it fails the test with the last one.
func poll(t testing.TB, what string, observe func() (problem string)) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(50 * time.Millisecond) {
		problem := observe()
		if problem == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s: %s", what, problem)
		}
	}
}

// eventually waits until observe returns want.
func eventually[T comparable](t testing.TB, what string, want T, observe func() T) {
	t.Helper()
	poll(t, what, func() string {
		if got := observe(); got != want {
			return fmt.Sprintf("got %v, want %v", got, want)
		}
		return ""
	})
}

func eventuallyContains(t testing.TB, what, part string, observe func() string) {
	t.Helper()
	poll(t, what, func() string {
		if got := observe(); !strings.Contains(got, part) {
			return fmt.Sprintf("want %q in:\n%s", part, got)
		}
		return ""
	})
}

func eventuallyLacks(t testing.TB, what, part string, observe func() string) {
	t.Helper()
	poll(t, what, func() string {
		if got := observe(); strings.Contains(got, part) {
			return fmt.Sprintf("want no %q in:\n%s", part, got)
		}
		return ""
	})
}

// quietTime is how long a cluster must not change to count as settled. The scheduler takes a second to bind a volume.
const quietTime = 4 * time.Second

// awaitQuiet waits until observe has reported the same state, and no problem, for quietTime.
func awaitQuiet(t testing.TB, what string, observe func() (state, problem string)) {
	t.Helper()
	last, since := "", time.Now()
	poll(t, what, func() string {
		time.Sleep(200 * time.Millisecond)
		state, problem := observe()
		if problem != "" || state != last {
			last, since = state, time.Now()
		}
		if problem == "" && time.Since(since) < quietTime {
			return fmt.Sprintf("it still changes: got %s, want the same for %v", state, quietTime)
		}
		return problem
	})
}

func equal[T comparable](t testing.TB, what string, want, got T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
