package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"sync"
)

const (
	// loggedTail is how much of a tool's output a record keeps.
	loggedTail = 2 << 10
	// searchedTail is longer, so that a secret which the cut would halve is still recognised.
	searchedTail = 16 << 10
)

// Output sums up what a tool printed.
type Output struct {
	SHA256 string `json:"sha256" log:"verbatim"`
	Size   int64  `json:"size"`
	Tail   string `json:"tail" log:"tail"` // Append redacts and shortens it
}

// OutputRecorder is a writer that sums up what passes through it. The zero
// value is ready, and safe for concurrent use.
type OutputRecorder struct {
	mu     sync.Mutex
	digest hash.Hash
	size   int64
	tail   []byte
}

func (o *OutputRecorder) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.digest == nil {
		o.digest = sha256.New()
	}
	o.size += int64(len(p))
	if len(o.tail) > 2*searchedTail {
		o.tail = append(o.tail[:0], lastBytes(o.tail, searchedTail)...)
	}
	o.tail = append(o.tail, lastBytes(p, searchedTail)...)
	return o.digest.Write(p)
}

// Output sums up everything written so far.
func (o *OutputRecorder) Output() Output {
	_, _ = o.Write(nil) // starts the digest of an empty output
	o.mu.Lock()
	defer o.mu.Unlock()
	return Output{
		SHA256: hex.EncodeToString(o.digest.Sum(nil)),
		Size:   o.size,
		Tail:   string(lastBytes(o.tail, searchedTail)),
	}
}

func lastBytes(p []byte, n int) []byte { return p[max(0, len(p)-n):] }
