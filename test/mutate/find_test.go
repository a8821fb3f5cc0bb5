package main

import (
	"strings"
	"testing"
)

func TestFindsAndWeavesGuards(t *testing.T) {
	const text = `package p
func open(a, b bool) error {
	if err := read(); err != nil { return err }
	if err := permit(); err != nil { return err }
	switch { case a: return unix.EACCES; case b: return unix.ENOENT }
	if a && b { return nil }
	return deny("x")
}`
	s, err := parseSource("p.go", text)
	if err != nil {
		t.Fatal(err)
	}
	guards := s.guards()
	woven := s.weave(guards, 7)
	for _, want := range []string{
		"switched.Allows(7, a) && switched.Allows(8, b)", "permit(); switched.Refuses(9, err != nil)", "case switched.Refuses(10, a):",
	} {
		if !strings.Contains(woven, want) {
			t.Errorf("no %q in\n%s", want, woven)
		}
	}
	if len(guards) != 4 {
		t.Errorf("found %v, want four: a plain error is no guard", guards)
	}
}
