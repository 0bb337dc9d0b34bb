// Package remote tests a real daemon from the outside, over TLS: who may call what, the limits, and the commands with
// --server.
package remote
