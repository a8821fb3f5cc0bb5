// Package trust makes the certificates by which the relay speaks for the hosts
// that have a rule or a credential, and the stores in which commands find them.
//
// Each sandbox has keys of its own, made when first needed. They are never
// written anywhere, and end with the supervisor.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"lena-exec/internal/egress"
)

// Authority is one sandbox's certificate authority. The zero value is ready for use.
type Authority struct {
	mu sync.Mutex
	// roots gains one whenever a grant adds a host. Programs that are running trust only the earlier ones.
	roots  []*root
	leaves map[string]*tls.Certificate
}

// root is a CA certificate that is good for some hosts and no others.
type root struct {
	domains []string
	ranges  []netip.Prefix
	cert    *x509.Certificate
	key     *ecdsa.PrivateKey
}

// Roots returns the certificates that commands must trust: none, if no host is watched.
func (a *Authority) Roots(policy *egress.Policy) (certs []*x509.Certificate, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.cover(policy)
	for _, r := range a.roots {
		certs = append(certs, r.cert)
	}
	return certs, err
}

// Certificate returns one for a host's canonical name or address.
func (a *Authority) Certificate(policy *egress.Policy, host string) (*tls.Certificate, error) {
	const mostLeaves = 1024 // under a wildcard, a command chooses the names
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	if err := a.cover(policy); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(a.roots, func(r *root) bool { return r.covers(host) })
	if i < 0 {
		return nil, errors.New("its rule is for an address, not for this name")
	}
	leaf, err := a.roots[i].issue(host)
	if a.leaves == nil || len(a.leaves) == mostLeaves {
		a.leaves = map[string]*tls.Certificate{}
	}
	a.leaves[host] = leaf
	return leaf, err
}

// cover sees to it that there is a root for the policy's hosts.
func (a *Authority) cover(policy *egress.Policy) error {
	domains, ranges := policy.Watched()
	isSame := func(r *root) bool { return slices.Equal(r.domains, domains) && slices.Equal(r.ranges, ranges) }
	if len(domains)+len(ranges) == 0 || slices.ContainsFunc(a.roots, isSame) {
		return nil
	}
	fresh, err := newRoot(domains, ranges)
	if err == nil {
		a.roots = append(a.roots, fresh)
	}
	return err
}

func newRoot(domains []string, ranges []netip.Prefix) (*root, error) {
	// Clients find an issuer by its name, so no two share one.
	template := newTemplate("lena-exec sandbox " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	template.PermittedDNSDomainsCritical = true
	if len(domains) == 0 {
		template.PermittedDNSDomains = []string{"invalid"} // an empty list would permit all
	} else if !slices.Contains(domains, "") {
		template.PermittedDNSDomains = domains
	}
	if len(ranges) == 0 {
		template.ExcludedIPRanges = networks(netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0"))
	}
	template.PermittedIPRanges = networks(ranges...)
	r := &root{domains: domains, ranges: ranges}
	var err error
	if r.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, r.key.Public(), r.key)
	if err != nil {
		return nil, err
	}
	r.cert, err = x509.ParseCertificate(der)
	return r, err
}

func networks(ranges ...netip.Prefix) (all []*net.IPNet) {
	for _, r := range ranges {
		all = append(all, &net.IPNet{IP: r.Addr().AsSlice(), Mask: net.CIDRMask(r.Bits(), r.Addr().BitLen())})
	}
	return all
}

// newTemplate leaves the serial number and the key identifiers, which Python wants, to crypto/x509.
func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.AddDate(0, 0, -1),
		NotAfter:              now.AddDate(1, 0, 0),
		BasicConstraintsValid: true,
	}
}

func (r *root) covers(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return slices.ContainsFunc(r.ranges, func(p netip.Prefix) bool { return p.Contains(ip) })
	}
	return slices.ContainsFunc(r.domains, func(d string) bool { return d == "" || strings.HasSuffix("."+host, "."+d) })
}

func (r *root) issue(host string) (*tls.Certificate, error) {
	template := newTemplate("")
	template.Subject.Organization = []string{"lena-exec relay"} // some clients hold a common name to the constraints
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, r.cert, key.Public(), r.key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}
