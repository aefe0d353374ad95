// Package builder loads and validates the configuration file, and starts a provider from it: the backends, the gate and
// the Events that explain its decisions.
package builder
