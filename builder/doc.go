// Package builder turns a configuration into a running provider.
package builder
