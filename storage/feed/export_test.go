package feed

// Deafen keeps the hub from reading events, as a machine that starves the daemon does.
func (h *Hub) Deafen() (hearAgain func()) {
	h.mu.Lock()
	return h.mu.Unlock
}

// AssumeSilentOverlays has a new hub go about overlays as on an older kernel, or as on a newer one.
func (h *Hub) AssumeSilentOverlays(silent bool) { h.silentOverlays = silent }
