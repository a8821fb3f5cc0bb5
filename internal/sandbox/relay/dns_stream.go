package relay

import (
	"encoding/binary"
	"io"
	"math"
	"net/netip"
)

// nameserver is the address that commands find in resolv.conf.
func nameserver() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 53}), 53)
}

// answerStream serves DNS over TCP, where each message follows its length,
// until the client leaves or sends something else.
func (r *Relay) answerStream(client io.ReadWriter, report Reporter) {
	for {
		var length uint16
		if binary.Read(client, binary.BigEndian, &length) != nil {
			return
		}
		query := make([]byte, length)
		if _, err := io.ReadFull(client, query); err != nil {
			return
		}
		answers := make(chan []byte, 1)
		if !r.answer(query, math.MaxUint16, report, func(answer []byte) { answers <- answer }) {
			return
		}
		answer := <-answers
		if _, err := client.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...)); err != nil {
			return
		}
	}
}
