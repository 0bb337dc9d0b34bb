package store

const minFreeDefaultMax = 2 << 30

// MinFreeOn returns the space to leave on a file system of some size: what is configured, or else 1%, at most 2 GiB.
func MinFreeOn(totalBytes uint64, configured *uint64) uint64 {
	if configured != nil {
		return *configured
	}
	return min(totalBytes/100, minFreeDefaultMax)
}
