// Package layout holds only a test, of the direction in which this module's packages import each other.
package layout
