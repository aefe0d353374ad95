package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const text = "é\t\x1b[2J\r\u009b\u202e\x9b\n"
	var out, errOut strings.Builder
	root := &cobra.Command{Use: "c", RunE: func(cmd *cobra.Command, _ []string) error {
		cmd.Print(text)
		return errors.New(text)
	}}
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs([]string{})
	testcheck.Equal(t, "exit code", exitBadInput, Main(root))
	const want = "é\t" + `\u001b[2J\u000d\u009b\u202e\x9b` + "\n"
	testcheck.Equal(t, "output", want, out.String())
	testcheck.Equal(t, "error", "c: "+want+"\n", errOut.String())
}
