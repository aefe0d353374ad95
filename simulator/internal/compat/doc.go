// Package compat holds only tests. They open the files that earlier releases have written, and build the Go Examples of
// the last release. Those files stand for what users have stored and written, so they are never edited.
package compat
