package undo

import (
	"testing"
	"time"
)

// A total that is misread lets the store outgrow its limit, and has every call measure all of it.
func TestTheRunningTotalIsReadAsWritten(t *testing.T) {
	store, want := Store{Dir: t.TempDir()}, usage{bytes: 1 << 13, pruned: time.Now().UnixNano()}
	if _, err := store.updateUsage(func(u *usage) { *u = want }); err != nil {
		t.Fatal(err)
	}
	if got, err := store.updateUsage(func(*usage) {}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
