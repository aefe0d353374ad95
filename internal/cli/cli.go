// Package cli holds what the two commands share: exit codes, signals, --var and version.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
)

// Exit codes.
const (
	exitFailed   = 1
	exitBadInput = 2
)

// version is stamped by the linker.
var version string

type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Failed marks an error that arose after the input was accepted. Any other
// error counts as bad input, including those from flag parsing.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// Main runs a command until it ends or is interrupted, and returns its exit code.
func Main(root *cobra.Command) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Catching a hangup would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	// Signals stay caught to the end, so that a second Ctrl-C cannot cut clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()

	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, Version()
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
	if _, failed := errors.AsType[failure](err); failed || errors.Is(err, interrupt.ErrInterrupted) {
		return exitFailed
	}
	return exitBadInput
}

// Version is the stamped version, or else the module's.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}

// Vars is the value of a repeatable --var NAME=VALUE flag. Unlike pflag's own
// map, it lets a value hold commas.
type Vars map[string]string

// Set adds one variable.
func (v Vars) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return errors.New("want NAME=VALUE")
	}
	v[name] = value
	return nil
}

func (v Vars) String() string { return "" }

// Type is shown in help.
func (v Vars) Type() string { return "NAME=VALUE" }

// DieOnInterrupt is for work that has nothing to clean up and does not watch its context.
func DieOnInterrupt() { signal.Reset() }

// LimitMemory has the garbage collector work harder as the process nears some GiB, so that the largest input stays
// well within 6 GiB. GOMEMLIMIT overrides it.
func LimitMemory(gibibytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(gibibytes << 30)
	}
}

// Output is the value of a flag that picks a table or JSON.
type Output struct{ IsJSON bool }

// AddTo gives a command the flag --output.
func (o *Output) AddTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "the `FORMAT`: table or json")
	formats := cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", formats))
}

// Set picks the format.
func (o *Output) Set(format string) error {
	if o.IsJSON = format == "json"; !o.IsJSON && format != "table" {
		return fmt.Errorf("want table or json, got %q", format)
	}
	return nil
}

func (o *Output) String() string {
	if o.IsJSON {
		return "json"
	}
	return "table"
}

// Type is shown in help.
func (o *Output) Type() string { return "FORMAT" }
