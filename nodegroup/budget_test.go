package nodegroup

import "testing"

func TestAPatternMatchesANameOrItsLastPart(t *testing.T) {
	for _, tc := range []struct {
		pattern, group string
		want           bool
	}{
		{"a100-*", "a100-east", true},
		{"a100-*", "old-a100-east", false},
		{"a100-*", "MachineDeployment/default/a100-east", true},
		{"MachineDeployment/*", "MachineDeployment/default/a100-east", true},
		{"default", "MachineDeployment/default/a100-east", false},
		{"pool-[ab]", "pool-b", true},
		{"pool-[", "pool-[", false},
	} {
		if got := Matches(tc.pattern, tc.group); got != tc.want {
			t.Errorf("%q against %q: got %t, want %t", tc.pattern, tc.group, got, tc.want)
		}
	}
}
