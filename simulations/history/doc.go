// Package history tests the journal's tools and its trimming on the real binary.
package history
