package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/rawsock"
)

const (
	// searchDomain replaces the machine's search list, which would turn each
	// lookup into several for names that are not listed. The relay searches instead.
	searchDomain = "lena.invalid"

	resolvConfPath = "/etc/resolv.conf"
	resolvConfText = "# lena-exec answers for the hosts that its policy allows.\n" +
		"nameserver 127.0.0.53\n" +
		"search " + searchDomain + "\n"

	maxPlainAnswer = 512 // over UDP, unless the query offers more room
	maxTextPiece   = 255 // a TXT record is made of strings of at most this length
	maxLookups     = 512 // under way at once; more get SERVFAIL
	answerTTL      = 30  // seconds
)

// ResolvConf returns what a command reads in place of the file at realPath, if
// that is the machine's resolv.conf.
func ResolvConf(realPath string) ([]byte, bool) {
	if !strings.HasSuffix(realPath, "resolv.conf") {
		return nil, false
	}
	if realPath != resolvConfPath {
		// Under systemd it is a link into /run.
		if linked, _ := filepath.EvalSymlinks(resolvConfPath); linked != realPath {
			return nil, false
		}
	}
	return []byte(resolvConfText), true
}

// AnswerQuery reports whether payload is a DNS query, and if so calls respond
// from another goroutine. No byte of it is passed on: for an allowed name the
// relay asks its own question, so letter case, id and options carry nothing out.
func (r *Relay) AnswerQuery(payload []byte, report Reporter, respond func(answer []byte)) bool {
	return r.answer(payload, maxPlainAnswer, report, respond)
}

// answer is AnswerQuery for a transport that has room for so many bytes.
func (r *Relay) answer(payload []byte, room int, report Reporter, respond func(answer []byte)) bool {
	var parser dnsmessage.Parser
	query, err := parser.Start(payload)
	if err != nil || query.Response || query.OpCode != 0 {
		return false
	}
	question, err := parser.Question()
	if err != nil {
		return false
	}
	room = max(room, offeredRoom(&parser))
	r.lookups.Add(1)
	go func() {
		defer r.lookups.Add(-1)
		header := dnsmessage.Header{
			ID:                 query.ID,
			Response:           true,
			RecursionDesired:   query.RecursionDesired,
			RecursionAvailable: true,
		}
		var found records
		found, header.RCode = r.lookup(question.Name.String(), question.Type, report)
		respond(packAnswer(header, question, found, room))
	}()
	return true
}

type records []dnsmessage.ResourceBody

// offeredRoom returns the size of answer that a query says it can take (EDNS), or 0.
func offeredRoom(parser *dnsmessage.Parser) int {
	if errors.Join(parser.SkipAllQuestions(), parser.SkipAllAnswers(), parser.SkipAllAuthorities()) != nil {
		return 0
	}
	if header, err := parser.AdditionalHeader(); err == nil && header.Type == dnsmessage.TypeOPT {
		return int(header.Class)
	}
	return 0
}

// packAnswer gives all of the records or none. An answer that does not fit is
// marked as truncated, upon which a resolver asks again over TCP.
func packAnswer(header dnsmessage.Header, question dnsmessage.Question, found records, room int) []byte {
	answer := dnsmessage.Message{Header: header, Questions: []dnsmessage.Question{question}}
	owner := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL}
	for _, body := range found {
		answer.Answers = append(answer.Answers, dnsmessage.Resource{Header: owner, Body: body})
	}
	packed, err := answer.Pack()
	switch {
	case err != nil:
		answer.RCode = dnsmessage.RCodeServerFailure
	case len(packed) > room:
		answer.Truncated = true
	default:
		return packed
	}
	answer.Answers = nil
	packed, _ = answer.Pack()
	return packed
}

// textRecord splits a text that the machine's resolver has joined.
func textRecord(text string) *dnsmessage.TXTResource {
	var pieces []string
	for ; len(text) > maxTextPiece; text = text[maxTextPiece:] {
		pieces = append(pieces, text[:maxTextPiece])
	}
	return &dnsmessage.TXTResource{TXT: append(pieces, text)}
}

func (r *Relay) lookup(untrustedName string, kind dnsmessage.Type, report Reporter) (records, dnsmessage.RCode) {
	name, valid := egress.CanonicalName(untrustedName)
	if isResolversOwn(name) {
		return nil, dnsmessage.RCodeNameError
	}
	if valid && r.meansThisMachine(name) {
		return addressRecords(kind, rawsock.Loopback(unix.AF_INET), netip.IPv6Loopback()), dnsmessage.RCodeSuccess
	}
	if refusal := r.decideLookup(untrustedName); refusal != nil {
		madeUp, mayAsk := r.answerForQuestion(untrustedName, kind)
		refusal.Quiet = mayAsk // the name has gone nowhere, and the connection will tell what came of it
		if report(*refusal); mayAsk {
			return madeUp, dnsmessage.RCodeSuccess
		}
		return nil, dnsmessage.RCodeNameError
	}
	if r.lookups.Load() > maxLookups {
		return nil, dnsmessage.RCodeServerFailure
	}
	found, err := r.askResolver(context.Background(), name, kind)
	switch {
	case isNotFound(err):
		return nil, dnsmessage.RCodeNameError
	case err != nil:
		return nil, dnsmessage.RCodeServerFailure
	}
	return found, dnsmessage.RCodeSuccess
}

// isResolversOwn is true of the names that a C library asks about by itself: a
// retry with the search domain, or a reverse lookup. To report them would be noise.
func isResolversOwn(name string) bool {
	return strings.HasSuffix(name, "."+searchDomain) ||
		strings.HasSuffix(name, ".in-addr.arpa") ||
		strings.HasSuffix(name, ".ip6.arpa")
}

// meansThisMachine covers the machine's own name, which many runtimes look up as they start.
func (r *Relay) meansThisMachine(name string) bool {
	hostname, _ := os.Hostname()
	return egress.IsLocalhost(name) || (strings.EqualFold(name, hostname) && !r.isSpelledOut(name))
}

// askResolver asks the machine's resolver about an allowed name.
func (r *Relay) askResolver(ctx context.Context, name string, kind dnsmessage.Type) (found records, err error) {
	switch kind {
	case dnsmessage.TypeA, dnsmessage.TypeAAAA:
		if r.proxies().serve(Target{name: name}) {
			return addressRecords(kind, r.names.makeUpAddress(name)), nil
		}
		ips, err := r.resolve(ctx, name)
		r.names.remember(name, ips)
		return addressRecords(kind, ips...), err
	case dnsmessage.TypeSRV: // this and TXT are how some database clients find their servers
		_, services, err := net.DefaultResolver.LookupSRV(ctx, "", "", name+".")
		for _, s := range services {
			if host, err := dnsmessage.NewName(s.Target); err == nil {
				found = append(found, &dnsmessage.SRVResource{Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: host})
			}
		}
		return found, err
	case dnsmessage.TypeTXT:
		texts, err := net.DefaultResolver.LookupTXT(ctx, name+".")
		for _, text := range texts {
			found = append(found, textRecord(text))
		}
		return found, err
	}
	return nil, nil
}

func addressRecords(kind dnsmessage.Type, ips ...netip.Addr) (found records) {
	for _, ip := range ips {
		if kind == dnsmessage.TypeA && ip.Is4() {
			found = append(found, &dnsmessage.AResource{A: ip.As4()})
		} else if kind == dnsmessage.TypeAAAA && ip.Is6() {
			found = append(found, &dnsmessage.AAAAResource{AAAA: ip.As16()})
		}
	}
	return found
}

// resolve looks up an allowed name. The machine's search list applies only to
// a name that the user spelled out and that does not exist as it stands, so a
// command cannot have text of its own sent to another domain's servers.
func (r *Relay) resolve(ctx context.Context, name string) (ips []netip.Addr, err error) {
	spelledOut := r.isSpelledOut(name)
	search := spelledOut && !strings.Contains(name, ".")
	if !search {
		ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name+".") // the dot turns the search off
		search = spelledOut && isNotFound(err)
	}
	if search {
		ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}
	for i, ip := range ips {
		ips[i] = egress.CanonicalAddr(ip)
	}
	return ips, err
}

func isNotFound(err error) bool {
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}
