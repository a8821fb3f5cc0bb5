package manifest

import (
	"os"
	"testing"
	"time"

	"lena-exec/internal/undo"
)

func TestUndoLimits(t *testing.T) {
	const day = 24 * time.Hour
	for section, want := range map[string]*undo.Limits{
		"{keep: 7d}":                    {MaxSize: 2 << 30, Keep: 7 * day},
		"{max_size: 0}":                 {MaxSize: 0, Keep: 7 * day},
		"{max_size: 0GiB, keep: 1.5 D}": {MaxSize: 0, Keep: 36 * time.Hour},
		"{max_size: 500MB, keep: 12h}":  {MaxSize: 500 << 20, Keep: 12 * time.Hour},
		"{max_size: 2}":                 nil,
		"{max_size: -1}":                nil,
		"{keep: 7}":                     nil,
		"{keep: 0d}":                    nil,
	} {
		file := t.TempDir() + "/lena-exec.yaml"
		if err := os.WriteFile(file, []byte("extends: dev\nundo: "+section+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		policy, err := Load(Options{Manifest: file, Workspace: t.TempDir(), Env: []string{"HOME=" + t.TempDir()}})
		if (err != nil) != (want == nil) {
			t.Errorf("%s: error %v", section, err)
		} else if want != nil && policy.Undo != *want {
			t.Errorf("%s: got %+v", section, policy.Undo)
		}
	}
}
