package sockets

import "testing"

func TestClaimsOnClosedSocketsDoNotPileUp(t *testing.T) {
	dir := t.TempDir()
	b := &Broker{claims: claims{dir: func() string { return dir }}}
	for i := range uint64(2000) {
		closed := claimedSocket{inode: 1<<40 + i, abstractName: "\x00name"}
		b.noteClaimed(closed)
		if err := b.claims.add(abstractKey(closed.inode, closed.abstractName)); err != nil {
			t.Fatal(err)
		}
	}
	if len(b.claims.own) > 200 {
		t.Errorf("%d claims are left", len(b.claims.own))
	}
}
