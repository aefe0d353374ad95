// Package cli holds what the quotamark and quotamark-sim commands share: exit codes, signal handling, escaping of
// output, common flags and the version.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
)

// Exit codes.
const (
	exitFailed   = 1
	exitBadInput = 2
)

// failure wraps an error that Failed has marked.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Failed marks an error that arose after the input was accepted, so that Main returns 1 for it. Unmarked errors,
// including those from flag parsing, count as bad input. Failed(nil) is nil.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// Main runs a command, prints its error if any, and returns the exit code: 0 for success, 1 for a failure or an
// interruption, and 2 for bad input. It adds the subcommand version, escapes control characters in all output, and
// cancels the command's context on SIGINT, SIGTERM or SIGHUP.
func Main(root *cobra.Command) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Catching a hangup would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	// Signals stay caught to the end, so that a second Ctrl-C cannot cut clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()

	root.SilenceErrors = true
	root.SilenceUsage = true
	root.Version = Version()
	root.SetOut(escapingWriter{root.OutOrStdout()})
	root.SetErr(escapingWriter{root.ErrOrStderr()})
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), root.Name(), Version(), runtime.Version(), platform)
		},
	})
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrf("%s: %v\n", root.Name(), err)
	_, failed := errors.AsType[failure](err)
	if failed || errors.Is(err, interrupt.ErrInterrupted) {
		return exitFailed
	}
	return exitBadInput
}

// DieOnInterrupt restores the default signal handling, so that Ctrl-C ends the process at once. Use it for work that
// has nothing to clean up and does not watch its context.
func DieOnInterrupt() { signal.Reset() }

// UseMemory trades memory for speed, for work that allocates much and retains little. Garbage is collected less often,
// under a soft limit that keeps even the largest input well within 6 GiB. The user's GOGC and GOMEMLIMIT override that.
func UseMemory(gibibytes int64) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(250)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(gibibytes << 30)
	}
}
