// Package e2e holds the tests that need a real control plane or the built programs.
//
// They run the programs in $QUOTAMARK_BIN, and build them if that is not set.
// They do not link the control plane themselves, so -race works on them.
package e2e
