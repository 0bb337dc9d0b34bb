package feed

// Deafen keeps the hub from reading events, as a machine that starves the daemon does.
func (h *Hub) Deafen() (hearAgain func()) {
	h.mu.Lock()
	return h.mu.Unlock
}
