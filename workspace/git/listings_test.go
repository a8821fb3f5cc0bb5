package git

import (
	"errors"
	"testing"
)

func TestGuardsOfAPackIndexThatIsCutShort(t *testing.T) {
	const (
		header = "MIDX\x01\x01\x01\x00\x00\x00\x00\x01" // one chunk, one pack
		table  = "PNAM\x00\x00\x00\x00\x00\x00\x00\x18"
		whole  = header + table + "pack-a.idx\x00"
	)
	if err := judgePackIndex([]byte(whole)); err != nil {
		t.Errorf("whole: %v", err)
	}
	for size := 1; size < len(whole); size++ {
		if err := judgePackIndex([]byte(whole)[:size:size]); !errors.Is(err, errPackIndex) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
