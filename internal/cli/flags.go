package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Vars is the value of a repeatable --var NAME=VALUE flag. Unlike pflag's own
// map, it lets a value hold commas.
type Vars map[string]string

// Set parses one NAME=VALUE and stores it, replacing any earlier value of that name.
func (v Vars) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return errors.New("want NAME=VALUE")
	}
	v[name] = value
	return nil
}

// String returns "", so that the help text shows no default.
func (v Vars) String() string { return "" }

// Type returns the placeholder for the flag's value in the help text.
func (v Vars) Type() string { return "NAME=VALUE" }

// Output is the value of the flag --output, which selects a table or JSON.
type Output struct{ IsJSON bool }

// AddTo registers --output, or -o, on a command, with shell completion.
func (o *Output) AddTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "the `FORMAT`: table or json")
	formats := cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", formats))
}

// Set selects the format, which must be table or json.
func (o *Output) Set(format string) error {
	o.IsJSON = format == "json"
	if !o.IsJSON && format != "table" {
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

// Type returns the placeholder for the flag's value in the help text.
func (o *Output) Type() string { return "FORMAT" }
