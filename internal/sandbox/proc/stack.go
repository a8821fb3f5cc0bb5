package proc

// GrowStack gives the calling goroutine a large stack in one step. Growing it
// later, under many frames, has Go read their tables from cold pages.
func GrowStack() { largeFrame(false) }

//go:noinline
func largeFrame(touch bool) byte {
	if touch {
		var frame [48 << 10]byte
		return first(frame[:])
	}
	return 0
}

//go:noinline
func first(frame []byte) byte { return frame[0] }
