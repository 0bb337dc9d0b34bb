package store

// MinFreeOn returns the space that packs must leave on a file system of that size.
func (d Directory) MinFreeOn(totalBytes uint64) uint64 {
	if d.MinFree != nil {
		return *d.MinFree
	}
	return min(totalBytes/100, minFreeDefaultMax)
}
