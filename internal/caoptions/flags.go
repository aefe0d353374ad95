package caoptions

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// flagSet binds cluster-autoscaler's flags to the fields of o. Each field's current value is its flag's default.
func (o *Options) flagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("cluster-autoscaler", pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags = true
	set.SetOutput(io.Discard)
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		if name == "ignore-taint" {
			return "startup-taint"
		}
		return pflag.NormalizedName(name)
	})
	list := func(field *[]string, name string) { set.StringArrayVar(field, name, *field, "") }
	ratio := func(field *float64, name string) { set.Float64Var(field, name, *field, "") }

	set.IntVar(&o.ExpendablePodsPriorityCutoff, "expendable-pods-priority-cutoff", o.ExpendablePodsPriorityCutoff, "")
	set.DurationVar(&o.NewPodScaleUpDelay, "new-pod-scale-up-delay", o.NewPodScaleUpDelay, "")
	set.StringSliceVar(&o.BypassedSchedulers, "bypassed-scheduler-names", o.BypassedSchedulers, "")
	set.StringSliceVar(&o.AllowedSchedulers, "allowed-scheduler-names", o.AllowedSchedulers, "")
	set.BoolVar(&o.ForceDaemonSets, "force-ds", o.ForceDaemonSets, "")
	set.BoolVar(&o.ProvisioningRequests, "enable-provisioning-requests", o.ProvisioningRequests, "")
	set.BoolVar(&o.CapacityBuffers, "capacity-buffer-pod-injection-enabled", o.CapacityBuffers, "")
	list(&o.StartupTaints, "startup-taint")
	list(&o.StartupTaintPrefixes, "startup-taint-prefix")
	list(&o.StatusTaints, "status-taint")
	set.BoolVar(&o.BalanceSimilarNodeGroups, "balance-similar-node-groups", o.BalanceSimilarNodeGroups, "")
	list(&o.BalancingLabels, "balancing-label")
	list(&o.BalancingIgnoredLabels, "balancing-ignore-label")
	ratio(&o.MemoryDifferenceRatio, "memory-difference-ratio")
	ratio(&o.AllocatableDifferenceRatio, "max-allocatable-difference-ratio")
	return set
}

// Parse reads cluster-autoscaler's command line, and ignores the program's name and the flags that Options does not
// hold. With an error, it returns the defaults.
func Parse(commandLine []string) (*Options, error) {
	options := Default()
	if err := options.flagSet().Parse(Split(commandLine)); err != nil {
		return Default(), err
	}
	return options, nil
}

var oneDash = regexp.MustCompile(`^-[a-zA-Z]`)

// Split returns the words of a pasted command line. An item may hold several words. It removes a shell's quotes and
// line continuations, and gives each flag two dashes.
func Split(commandLine []string) []string {
	unquote := strings.NewReplacer(`"`, "", "'", "")
	var words []string
	for _, word := range strings.Fields(strings.Join(commandLine, " ")) {
		word = unquote.Replace(strings.TrimSuffix(word, `\`))
		// pflag would read -logtostderr as a row of one-letter flags.
		if oneDash.MatchString(word) {
			word = "-" + word
		}
		// A wrapper's "--" must not hide the flags after it.
		if word != "" && word != "--" {
			words = append(words, word)
		}
	}
	return words
}

// Setting is one flag of a command line.
type Setting struct{ Name, Value string }

// Settings lists all the flags of a command line, with - for _ in their names. One with no value is "true".
func Settings(commandLine []string) (settings []Setting) {
	awaitsValue := false
	for _, word := range Split(commandLine) {
		flag, isFlag := strings.CutPrefix(word, "--")
		name, value, hasValue := strings.Cut(flag, "=")
		switch {
		case isFlag && hasValue:
			settings = append(settings, Setting{strings.ReplaceAll(name, "_", "-"), value})
		case isFlag:
			settings = append(settings, Setting{strings.ReplaceAll(name, "_", "-"), "true"})
		case awaitsValue:
			settings[len(settings)-1].Value = word
		}
		awaitsValue = isFlag && !hasValue
	}
	return settings
}

// Flags returns a command line that Parse reads as these options. It omits the flags that have their default.
func (o *Options) Flags() []string {
	var flags []string
	defaults := Default().flagSet()
	// Binding writes to the fields, so bind a copy. Each flag's DefValue is then the value in o.
	copied := *o
	copied.flagSet().VisitAll(func(flag *pflag.Flag) {
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			for _, value := range list.GetSlice() {
				flags = append(flags, fmt.Sprintf("--%s=%s", flag.Name, value))
			}
		} else if flag.DefValue != defaults.Lookup(flag.Name).DefValue {
			flags = append(flags, fmt.Sprintf("--%s=%s", flag.Name, flag.DefValue))
		}
	})
	return flags
}

// Names lists the flags that Parse reads.
func Names() []string {
	names := []string{"ignore-taint"}
	Default().flagSet().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	slices.Sort(names)
	return names
}
