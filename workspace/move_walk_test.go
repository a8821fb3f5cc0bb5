package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// What was listed ahead must allow nothing that has changed since.
func TestALargeRenameIsJudgedAsItIsNow(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.MkdirAll(root+"/work/big/sub", 0o700))
	must(os.MkdirAll(root+"/cache", 0o700))
	from, to := root+"/work/big", root+"/cache/out"
	must(os.WriteFile(from+"/first", nil, 0o600))
	for i := range maxUnprepared {
		must(os.Link(from+"/first", fmt.Sprint(from, "/sub/", i)))
	}
	must(os.Remove(from + "/first"))
	must(os.WriteFile(from+"/sub/.npmrc", []byte("fund=false\n"), 0o600))
	scope := Scope{Within: []string{root + "/work"}}
	p := New(Spec{Root: root + "/work", Read: scope, Write: scope, Private: []string{root + "/cache"}})
	judge := func() *Denial {
		source, err := LocateOwn(from, 0)
		must(err)
		defer source.Close()
		place, err := LocateOwn(to, MayBeAbsent)
		must(err)
		defer place.Close()
		_, denial := p.JudgeMove(source, place)
		return denial
	}
	if denial := judge(); denial == nil || !denial.Large {
		t.Fatalf("before it is listed: %v", denial)
	}
	defer p.ListAhead(from, to, func() bool { return true })()
	if denial := judge(); denial != nil {
		t.Fatalf("once it is listed: %v", denial)
	}
	for _, secret := range [][2]string{{".npmrc", "//r.test/:_authToken=CANARY0123456789\n"}, {".env", "A=CANARY\n"}} {
		must(os.WriteFile(from+"/sub/"+secret[0], []byte(secret[1]), 0o600))
		if denial := judge(); denial == nil || !denial.IsSecret() {
			t.Errorf("with a new secret in %s: %v", secret[0], denial)
		}
		must(os.Remove(from + "/sub/" + secret[0]))
	}
}
