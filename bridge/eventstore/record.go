package eventstore

// StreamOf names a host's stream. EventStoreDB files it under the category "holdfast".
func StreamOf(host string) string { return "holdfast-" + host }
