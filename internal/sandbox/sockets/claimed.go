package sockets

import (
	"slices"
	"sync"
)

// claimedSocket is a TCP listener, or a socket with an abstract name, on which this broker has claims.
type claimedSocket struct {
	inode        uint64
	port         uint16
	abstractName string
}

type claimedSockets struct {
	all  []claimedSocket
	kept int // how many were open at the last look
}

// noteClaimed is called before claims on a socket are made. Now and then it gives up
// those on closed sockets: the kernel goes through all claims for each new one, so a
// test suite that starts thousands of servers would get slower with each.
func (b *Broker) noteClaimed(next claimedSocket) {
	const leastGrowth = 128
	if c := &b.claimed; len(c.all) >= 2*c.kept+leastGrowth {
		b.dropClosedClaims()
		c.kept = len(c.all)
	}
	b.claimed.all = append(b.claimed.all, next)
}

func (b *Broker) dropClosedClaims() {
	named := sync.OnceValue(func() map[uint64]bool {
		inodes := map[uint64]bool{}
		for _, s := range namedSockets() {
			inodes[s.inode] = true
		}
		return inodes
	})
	var open, closed []claimedSocket
	portsInUse := map[uint16]bool{}
	for _, s := range b.claimed.all {
		if s.abstractName != "" && named()[s.inode] {
			open = append(open, s)
		} else if s.abstractName == "" && b.mayStillListen(s) {
			open, portsInUse[s.port] = append(open, s), true
		} else {
			closed = append(closed, s)
		}
	}
	b.claimed.all = open
	for _, s := range closed {
		delete(b.listening, s.inode)
		keys := []string{abstractKey(s.inode, s.abstractName), listenerKey(s.inode, s.port), wildcardKey(s.inode)}
		if !portsInUse[s.port] {
			keys = append(keys, portKey(s.port))
		}
		for _, key := range keys {
			_ = b.claims.drop(key) // one that stays is harmless: it names a socket that is no more
		}
	}
}

func (b *Broker) mayStillListen(s claimedSocket) bool {
	listeners, err := b.listeners.on(s.port)
	return err != nil || slices.ContainsFunc(listeners, func(l listener) bool { return l.inode == s.inode })
}
