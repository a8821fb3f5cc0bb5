// Package packages finds what `lena-exec allow --packages` grants: the registries
// of the user's installed tools, the hosts of their files, and their tokens. It
// knows no registry's name, and reads and runs nothing of the workspace's.
package packages

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"lena-exec/internal/egress"
	"lena-exec/internal/gate"
	"lena-exec/internal/host/settings"
	"lena-exec/internal/sandbox/relay/trust"
	"lena-exec/workspace"
)

// Operator is whose registries are wanted.
type Operator struct {
	User  settings.User
	Paths *workspace.Policy
	// Denies reports whether network.deny lists a HOST[:PORT].
	Denies func(host string) bool
	// CheckSecret says why a value cannot be a credential.
	CheckSecret func(value string) error
}

type learner struct {
	Operator
	tokens    []settings.Token
	transport *http.Transport

	mu    sync.Mutex
	notes []string
}

// Learn returns the grants, and notes on what they leave out.
func Learn(ctx context.Context, o Operator) (grants []gate.Grant, notes []string, _ error) {
	if workspace.WithinAny(o.User.Home, o.User.Writable) {
		return nil, nil, errors.New("commands can write your home directory, and so your tools' settings; " +
			"name the registries with `lena-exec allow --download-only HOST`")
	}
	files := o.User.Find()
	l := &learner{Operator: o, tokens: o.User.Tokens(files)}
	l.transport = newTransport(l.tlsConfig(files))
	grants = l.hostGrants(ctx, append(o.User.Sources(files), l.defaults(ctx)...))
	if len(grants) == 0 {
		return nil, l.notes, errors.New("no package manager on PATH, outside the workspace, names a registry; " +
			"name one with `lena-exec allow --download-only HOST`")
	}
	return append(grants, l.tokenGrants()...), l.notes, nil
}

func (l *learner) note(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.notes, text) {
		l.notes = append(l.notes, text)
	}
}

// tlsConfig trusts what the relay will.
func (l *learner) tlsConfig(files []settings.File) *tls.Config {
	var roots strings.Builder
	for _, file := range files {
		if file.Format == settings.Certificates {
			roots.WriteString(file.Text + "\n")
		}
	}
	return &tls.Config{RootCAs: trust.ServerRoots(trust.OperatorsBundles(l.User.Env, "/"), roots.String())}
}

func (l *learner) defaults(ctx context.Context) []settings.Registry {
	steerable, all := l.User.Steerable(), questions()
	answers := make([][]settings.Registry, len(all))
	var asking sync.WaitGroup
	for i, q := range all {
		readsNpmrc := q.tool == "pnpm" || q.tool == "yarn"
		if slices.Contains(steerable, q.tool) {
			l.note(q.tool + " was not asked for its registry, since commands can change its settings")
		} else if !readsNpmrc || !slices.Contains(steerable, "npm") {
			asking.Go(func() { answers[i] = l.ask(ctx, q) })
		}
	}
	asking.Wait()
	return slices.Concat(answers...)
}

func (l *learner) hostGrants(ctx context.Context, registries []settings.Registry) (grants []gate.Grant) {
	var probes []*probe
	var probing sync.WaitGroup
	for _, r := range registries {
		isKnown := slices.ContainsFunc(probes, func(p *probe) bool { return p.registry.URL == r.URL })
		if !isKnown && l.mayLeadTo(r.URL, r.URL) {
			p := &probe{learner: l, registry: r, hosts: []string{settings.Host(r.URL)}}
			probes = append(probes, p)
			probing.Go(func() { p.run(ctx) })
		}
	}
	probing.Wait()
	for _, p := range probes {
		if p.err != nil {
			l.note("the hosts of " + p.hosts[0] + "'s files may be missing (" + p.err.Error() + "); run this again later")
		}
		for _, host := range p.hosts {
			if grant := (gate.Grant{Kind: gate.GrantPackages, Value: host}); !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
	}
	return grants
}

// mayLeadTo reports whether a registry's word is enough to allow an address's host.
func (l *learner) mayLeadTo(registry, address string) bool {
	host := settings.Host(address)
	switch class := classOf(address); {
	case host == "":
	case strings.ContainsAny(host, "*,$") || egress.ValidateCredentialHost(host) != nil:
		l.note(host + " is left out: it is not one host's name")
	case class == egress.LinkLocal, class != egress.Public && class != classOf(registry):
		l.note(host + " is left out: a registry cannot open a local address")
	case l.Denies(host):
		l.note(host + " is left out: it is listed in network.deny")
	default:
		return true
	}
	return false
}

// classOf goes by an address's text. The relay judges what a name leads to.
func classOf(address string) egress.Class {
	u, err := url.Parse(address)
	if err != nil {
		return egress.Public
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return egress.Classify(egress.CanonicalAddr(ip))
	}
	if name, _ := egress.CanonicalName(u.Hostname()); name == "localhost" {
		return egress.Loopback
	}
	return egress.Public
}

func (l *learner) tokenGrants() (grants []gate.Grant) {
	for _, token := range l.tokens {
		address := token.Registry.URL
		unused := "the login for " + settings.Host(address) + " is not used: "
		switch err := l.CheckSecret(token.Value); {
		case !l.mayLeadTo(address, address):
		case !strings.HasPrefix(address, "https:"):
			l.note(unused + "a credential is never sent without TLS")
		case err != nil:
			l.note(unused + err.Error())
		case token.Registry.Tool == "maven" && strings.HasPrefix(token.Value, "{"):
			l.note(unused + "Maven has encrypted it; write ${env.NAME} in its place")
		default:
			grants = append(grants, gate.Grant{Kind: gate.GrantRegistryToken, Value: token.Name + "=" + settings.Host(address)})
		}
	}
	return grants
}
