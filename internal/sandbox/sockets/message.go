package sockets

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"lena-exec/seccomp"
)

// Offsets in struct msghdr and struct mmsghdr, the same on amd64 and arm64.
const (
	atNameLength    = 8
	atVectors       = 16
	atVectorCount   = 24
	atControlLength = 40
	atSentLength    = 56
	sizeofMmsghdr   = 64

	maxVectors = 1024
)

// message says where in the caller's memory one datagram and its address are.
type message struct {
	name       uint64
	nameLength int
	parts      []span
}

type span struct{ base, length uint64 }

// readMessage copies a struct msghdr and its vectors.
func readMessage(c *seccomp.Call, pointer uint64) (message, error) {
	var header [unix.SizeofMsghdr]byte
	if err := c.Read(pointer, header[:]); err != nil {
		return message{}, err
	}
	word := binary.NativeEndian.Uint64
	m := message{name: word(header[:]), nameLength: int(int32(binary.NativeEndian.Uint32(header[atNameLength:])))}
	count := word(header[atVectorCount:])
	if count > maxVectors {
		return m, unix.EMSGSIZE
	}
	vectors := make([]byte, count*unix.SizeofIovec)
	err := c.Read(word(header[atVectors:]), vectors)
	for ; len(vectors) > 0; vectors = vectors[unix.SizeofIovec:] {
		m.parts = append(m.parts, span{word(vectors), word(vectors[8:])})
	}
	return m, err
}

// size is capped at just over the largest datagram.
func (m message) size() (total uint64) {
	for _, part := range m.parts {
		total = min(total+min(part.length, maxDatagram+1), maxDatagram+1)
	}
	return total
}

// transfer copies between data and the message's parts, with Call.Read or Call.Write.
func (m message) transfer(data []byte, move func(uint64, []byte) error) error {
	for _, part := range m.parts {
		n := min(part.length, uint64(len(data)))
		if err := move(part.base, data[:n]); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// send answers sendto, sendmsg and sendmmsg.
func (b *Broker) send(c *seccomp.Call, s *socket) (int, error) {
	flags := c.Int(3)
	if c.Nr == unix.SYS_SENDMSG {
		flags = c.Int(2)
	}
	switch {
	case flags&unix.MSG_FASTOPEN != 0:
		return 0, b.refuseFastOpen(c) // it would connect, to an address that nobody judged
	case s == nil || s.datagram == nil:
		return 0, errHarmless // no other socket of a command's heeds the address
	case c.Nr == unix.SYS_SENDTO:
		m := message{name: c.Args[4], nameLength: c.Int(5), parts: []span{{c.Args[1], c.Args[2]}}}
		return b.sendMessage(c, s, m, flags)
	case c.Nr == unix.SYS_SENDMSG:
		return b.sendMessageAt(c, s, c.Args[1], flags)
	}
	return b.sendMany(c, s)
}

// sendMany answers sendmmsg, which fails only if it could send nothing.
func (b *Broker) sendMany(c *seccomp.Call, s *socket) (int, error) {
	count := min(int(uint32(c.Args[2])), maxVectors)
	for i := range count {
		pointer := c.Args[1] + uint64(i*sizeofMmsghdr)
		n, err := b.sendMessageAt(c, s, pointer, unix.MSG_DONTWAIT)
		if err == nil {
			err = c.Write(pointer+atSentLength, binary.NativeEndian.AppendUint32(nil, uint32(n)))
		}
		if err != nil && i == 0 {
			return 0, err
		} else if err != nil {
			return i, nil
		}
	}
	return count, nil
}

func (b *Broker) sendMessageAt(c *seccomp.Call, s *socket, pointer uint64, flags int) (int, error) {
	m, err := readMessage(c, pointer)
	if err != nil {
		return 0, err
	}
	return b.sendMessage(c, s, m, flags)
}

func (b *Broker) sendMessage(c *seccomp.Call, s *socket, m message, flags int) (int, error) {
	if m.size() > maxDatagram {
		return 0, unix.EMSGSIZE
	}
	payload := make([]byte, m.size())
	if err := m.transfer(payload, c.Read); err != nil {
		return 0, err
	}
	step := func() (int, error) { return len(payload), b.sendPayload(c, s, m, payload) }
	if flags&unix.MSG_DONTWAIT != 0 {
		return step()
	}
	return b.await(c, s, unix.SO_SNDTIMEO, step)
}

// sendPayload sends to the message's address, or else to the socket's peer.
func (b *Broker) sendPayload(c *seccomp.Call, s *socket, m message, payload []byte) error {
	if m.name == 0 || m.nameLength == 0 {
		if s.datagram.route == nil {
			return unix.EDESTADDRREQ
		}
		return s.datagram.route.send(payload)
	}
	to, err := readAddress(c, m.name, m.nameLength)
	if err != nil {
		return err
	}
	r, err := b.routeTo(c, s, to)
	if err != nil {
		return err
	}
	if r.close != nil {
		defer r.close()
	}
	return r.send(payload)
}

// receive reads for the caller, to give it the sender's address: musl and
// c-ares drop a DNS answer that does not seem to come from their server.
func (b *Broker) receive(c *seccomp.Call, s *socket) (int, error) {
	if s == nil || s.datagram == nil {
		return 0, errHarmless
	}
	m := message{name: c.Args[4], parts: []span{{c.Args[1], c.Args[2]}}}
	flags, lengthPointer := c.Int(3), c.Args[5]
	if c.Nr == unix.SYS_RECVMSG {
		var err error
		if m, err = readMessage(c, c.Args[1]); err != nil {
			return 0, err
		}
		flags, lengthPointer = c.Int(2), c.Args[1]+atNameLength
	}
	if flags&unix.MSG_ERRQUEUE != 0 {
		return 0, unix.EAGAIN
	}
	step := func() (int, error) {
		d := s.datagram
		s.forgetRead()
		data := make([]byte, m.size())
		size, _, err := unix.Recvfrom(s.fd, data, unix.MSG_DONTWAIT|unix.MSG_TRUNC|flags&unix.MSG_PEEK)
		if err != nil {
			return 0, err
		}
		if len(d.waiting) == 0 {
			return 0, unix.ECONNREFUSED // the broker has closed its end
		}
		from := d.waiting[0].from
		if flags&unix.MSG_PEEK == 0 {
			d.waiting = d.waiting[1:]
		}
		err = m.transfer(data[:min(size, len(data))], c.Write)
		if m.name != 0 {
			err = errors.Join(err, writeAddress(c, from, m.name, lengthPointer))
		}
		if c.Nr == unix.SYS_RECVMSG {
			var tail [12]byte // no control data, then the flags
			if size > len(data) {
				binary.NativeEndian.PutUint32(tail[8:], unix.MSG_TRUNC)
			}
			err = errors.Join(err, c.Write(c.Args[1]+atControlLength, tail[:]))
		}
		if flags&unix.MSG_TRUNC == 0 {
			size = min(size, len(data))
		}
		return size, err
	}
	if flags&unix.MSG_DONTWAIT != 0 {
		return step()
	}
	return b.await(c, s, unix.SO_RCVTIMEO, step)
}
