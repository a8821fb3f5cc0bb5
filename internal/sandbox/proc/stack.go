package proc

// GrowStack gives the calling goroutine at once the stack that a command's start needs. Go doubles
// a stack on demand, and each time looks up every frame in tables that a new process has yet to
// map. That is cheap only while the stack is shallow.
func GrowStack() { largeFrame(0) }

// largeFrame has a large frame, and for an index of zero touches none of it.
//
//go:noinline
func largeFrame(index int) byte {
	if index == 0 {
		return 0
	}
	var frame [24 << 10]byte
	return frame[index]
}
