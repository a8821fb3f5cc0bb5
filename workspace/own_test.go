package workspace

import (
	"os"
	"testing"
)

// While a record is replaced, another call would take the file for a secret.
func TestAnUnchangedOwnRecordIsNotReplaced(t *testing.T) {
	p := New(Spec{State: t.TempDir()})
	p.keepOwnRecord("file", "first")
	original := p.spec.State + "/original"
	if err := os.Link(p.ownRecord("file"), original); err != nil { // so that its inode is not used again
		t.Fatal(err)
	}
	isOriginal := func() bool {
		was, _ := os.Lstat(original)
		now, _ := os.Lstat(p.ownRecord("file"))
		return os.SameFile(was, now)
	}
	if p.keepOwnRecord("file", "first"); !isOriginal() {
		t.Error("the same text replaced the record")
	}
	p.keepOwnRecord("file", "second")
	if text, err := os.Readlink(p.ownRecord("file")); text != "second" {
		t.Errorf("after another text the record says %q, %v", text, err)
	}
}
