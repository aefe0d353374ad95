// Package testcheck holds assertions for tests. The argument what names the checked value in a failure's message.
package testcheck

import (
	"errors"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// NoError stops the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test with a diff unless got equals want. An empty slice or map equals nil.
func Equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Is fails the test unless errors.Is(got, want).
func Is(t testing.TB, what string, want, got error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got the error %v, want %v", what, got, want)
	}
}

// Contains fails the test unless got contains every one of the parts.
func Contains(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s: want %q in:\n%s", what, part, got)
		}
	}
}

// Lacks fails the test if got contains any of the parts.
func Lacks(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%s: want no %q in:\n%s", what, part, got)
		}
	}
}

// Eventually polls observe until it returns want, and stops the test if that takes a minute. The deadline only catches
// a hang, and is not a check of speed.
func Eventually[T any](t testing.TB, what string, want T, observe func() T) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		diff := gocmp.Diff(want, observe(), cmpopts.EquateEmpty())
		if diff == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s (-want +got):\n%s", what, diff)
		}
		time.Sleep(time.Millisecond)
	}
}
