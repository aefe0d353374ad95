// Package kwok is the backend for nodes that are only Node objects, which KWOK
// keeps alive. A laptop holds thousands of them.
package kwok
