package sockets

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

const (
	// searchDomain replaces the machine's search list, which would turn each
	// lookup into several for names that are not listed. The broker searches instead.
	searchDomain = "lena.invalid"
	resolvConf   = "/etc/resolv.conf"

	maxAnswer  = 512 // there is no TCP service for a truncated answer to fall back on
	maxLookups = 512 // under way at once; more get SERVFAIL
)

// StandIn returns what a command reads in place of the file at realPath.
func (b *Broker) StandIn(realPath string) ([]byte, bool) {
	if realPath != resolvConf {
		if !strings.HasSuffix(realPath, "resolv.conf") {
			return nil, false
		}
		if linked, _ := filepath.EvalSymlinks(resolvConf); linked != realPath {
			return nil, false
		}
	}
	return []byte(
		"# lena-exec answers for the hosts that its policy allows.\nnameserver 127.0.0.53\nsearch " + searchDomain + "\n",
	), true
}

// answerQuery reports whether payload is a DNS query, and if so calls respond
// from another goroutine. No byte of it is passed on: for an allowed name the
// broker asks its own question, so letter case, id and options carry nothing out.
func (b *Broker) answerQuery(c *seccomp.Call, payload []byte, respond func([]byte)) bool {
	var parser dnsmessage.Parser
	header, err := parser.Start(payload)
	if err != nil || header.Response || header.OpCode != 0 {
		return false
	}
	question, err := parser.Question()
	if err != nil {
		return false
	}
	b.lookups.Add(1)
	go func() {
		defer b.lookups.Add(-1)
		answer := dnsmessage.Message{
			Header: dnsmessage.Header{
				ID:                 header.ID,
				Response:           true,
				RecursionDesired:   header.RecursionDesired,
				RecursionAvailable: true,
			},
			Questions: []dnsmessage.Question{question},
		}
		var records []dnsmessage.ResourceBody
		records, answer.RCode = b.lookup(c, question.Name.String(), question.Type)
		packed, _ := answer.Pack()
		for _, body := range records {
			answer.Answers = append(answer.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 30}, Body: body})
			longer, err := answer.Pack()
			if err != nil || len(longer) > maxAnswer {
				break
			}
			packed = longer
		}
		respond(packed)
	}()
	return true
}

func (b *Broker) lookup(
	c *seccomp.Call,
	untrustedName string,
	kind dnsmessage.Type,
) ([]dnsmessage.ResourceBody, dnsmessage.RCode) {
	name, valid := egress.CanonicalName(untrustedName)
	exact, refusal := b.policy().Lookup(name)
	hostname, _ := os.Hostname()
	switch {
	case strings.HasSuffix(name, "."+searchDomain),
		strings.HasSuffix(name, ".in-addr.arpa"),
		strings.HasSuffix(name, ".ip6.arpa"):
		return nil, dnsmessage.RCodeNameError // nobody asked for these by name
	case !valid:
		name, refusal = strconv.QuoteToASCII(untrustedName), egress.ErrUnlisted
	case egress.IsLocalhost(name), !exact && strings.EqualFold(name, hostname):
		return addressRecords(kind, loopbackOf(unix.AF_INET), netip.IPv6Loopback()), dnsmessage.RCodeSuccess
	}
	if refusal != nil {
		hint := hintFor(refusal, name+"[:PORT]")
		if errors.Is(refusal, egress.ErrUnlisted) {
			hint += " (ports 80 and 443 by default)"
		}
		b.host.Deny(c, "resolve", name, rules.Network, name+" "+refusal.Error(), hint, false)
		return nil, dnsmessage.RCodeNameError
	}
	if b.lookups.Load() > maxLookups {
		return nil, dnsmessage.RCodeServerFailure
	}
	records, err := b.records(context.Background(), name, kind)
	switch {
	case isNotFound(err):
		return nil, dnsmessage.RCodeNameError
	case err != nil:
		return nil, dnsmessage.RCodeServerFailure
	}
	return records, dnsmessage.RCodeSuccess
}

func (b *Broker) records(
	ctx context.Context,
	name string,
	kind dnsmessage.Type,
) (records []dnsmessage.ResourceBody, err error) {
	switch kind {
	case dnsmessage.TypeA, dnsmessage.TypeAAAA:
		if b.proxies().serve(target{name: name}) {
			return addressRecords(kind, b.names.standIn(name)), nil
		}
		ips, err := b.resolve(ctx, name)
		b.names.note(name, ips)
		return addressRecords(kind, ips...), err
	case dnsmessage.TypeSRV: // these two are how some database clients find their servers
		_, services, err := net.DefaultResolver.LookupSRV(ctx, "", "", name+".")
		for _, service := range services {
			if host, err := dnsmessage.NewName(service.Target); err == nil {
				records = append(
					records,
					&dnsmessage.SRVResource{Priority: service.Priority, Weight: service.Weight, Port: service.Port, Target: host},
				)
			}
		}
		return records, err
	case dnsmessage.TypeTXT:
		texts, err := net.DefaultResolver.LookupTXT(ctx, name+".")
		for _, text := range texts {
			records = append(records, &dnsmessage.TXTResource{TXT: []string{text}})
		}
		return records, err
	}
	return nil, nil
}

func addressRecords(kind dnsmessage.Type, ips ...netip.Addr) (records []dnsmessage.ResourceBody) {
	for _, ip := range ips {
		if kind == dnsmessage.TypeA && ip.Is4() {
			records = append(records, &dnsmessage.AResource{A: ip.As4()})
		} else if kind == dnsmessage.TypeAAAA && ip.Is6() {
			records = append(records, &dnsmessage.AAAAResource{AAAA: ip.As16()})
		}
	}
	return records
}

// resolve looks up an allowed name. The machine's search list applies only to
// a name that the user spelled out and that does not exist as it stands, so a
// command cannot have text of its own sent to another domain's servers.
func (b *Broker) resolve(ctx context.Context, name string) (ips []netip.Addr, err error) {
	exact, _ := b.policy().Lookup(name)
	search := exact && !strings.Contains(name, ".")
	if !search {
		ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name+".")
		search = exact && isNotFound(err)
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
