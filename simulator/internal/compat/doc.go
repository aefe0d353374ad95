// Package compat holds only tests. They open the files that each released format version has written.
// Those files stand for what users have stored, so they are never edited.
package compat
