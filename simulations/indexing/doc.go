// Package indexing tests the search index from the outside: the holdfast binary, a real search server, and between them
// a proxy that adds TLS, a login and faults.
package indexing
