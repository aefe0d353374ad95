// Package examples embeds the scenarios that quotamark-sim can run outside a checkout.
package examples
