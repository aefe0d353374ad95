package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// scratch lasts as long as the test binary, and bin holds the two programs.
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
		if err = errors.Join(err, closeShared()); code == 0 {
			err = errors.Join(err, os.RemoveAll(scratch))
		} else {
			fmt.Println("the logs are in", scratch)
		}
	}()
	if bin = os.Getenv("QUOTAMARK_BIN"); bin == "" {
		bin = scratch
		if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", bin, "github.com/quotamark/quotamark/cmd/...").CombinedOutput(); err != nil {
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

// must is for calls that fail only if the test's own set-up is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

// eventually waits until observe returns want.
func eventually[T comparable](t testing.TB, what string, want T, observe func() T) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got := observe()
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	}
}

// quietTime is how long a cluster must not change to be at rest. A volume takes the scheduler a second to bind.
const quietTime = 4 * time.Second

// awaitQuiet waits until observe has nothing to object to, and has seen the same for quietTime.
func awaitQuiet(t testing.TB, what string, observe func() (state, objection string)) {
	t.Helper()
	last, since := "", time.Now()
	eventually(t, what, "", func() string {
		time.Sleep(200 * time.Millisecond)
		state, objection := observe()
		if objection != "" || state != last {
			last, since = state, time.Now()
		}
		if objection == "" && time.Since(since) < quietTime {
			return "it still changes"
		}
		return objection
	})
}

func equal[T comparable](t testing.TB, what string, want, got T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
