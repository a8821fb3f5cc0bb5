package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"lena-exec/internal/egress"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func watching(hosts ...string) *egress.Policy {
	return must(egress.Compile(egress.Spec{Allow: []string{"plain.test"}, Credentials: []egress.Credential{{Name: "T", Hosts: hosts}}}))
}

func TestEvenItsOwnKeySpeaksOnlyForTheWatchedHosts(t *testing.T) {
	for watched, hosts := range map[string]map[string]bool{
		"*.a.test":    {"x.a.test": true, "xa.test": false, "plain.test": false, "203.0.113.1": false},
		"203.0.113.1": {"203.0.113.1": true, "203.0.113.2": false, "plain.test": false},
	} {
		var a Authority
		pool := x509.NewCertPool()
		pool.AddCert(must(a.Roots(watching(watched)))[0])
		for host, want := range hosts {
			leaf := must(x509.ParseCertificate(must(a.roots[0].issue(host)).Certificate[0]))
			_, verifyErr := leaf.Verify(x509.VerifyOptions{Roots: pool, DNSName: host})
			_, issueErr := a.Certificate(watching(watched), host)
			if (verifyErr == nil) != want || (issueErr == nil) != want {
				t.Errorf("%s under %s: %v; %v", host, watched, verifyErr, issueErr)
			}
		}
	}
}

func TestRunningProgramsKeepTheirHostsAfterAGrant(t *testing.T) {
	var a Authority
	if roots := must(a.Roots(watching())); len(roots) != 0 {
		t.Errorf("%d roots for no host", len(roots))
	}
	first, wider := must(a.Roots(watching("a.test")))[0], watching("a.test", "b.test")
	leaf := must(x509.ParseCertificate(must(a.Certificate(wider, "a.test")).Certificate[0]))
	if err := leaf.CheckSignatureFrom(first); err != nil || len(must(a.Roots(wider))) != 2 {
		t.Error(err)
	}
}

func TestStoresKeepTheirOwnRoots(t *testing.T) {
	own, added := must(new(Authority).Roots(watching("a.test"))), must(new(Authority).Roots(watching("b.test")))
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own[0].Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("dummy")}))
	got := string(must(WithRoots("/etc/ssl/cert.pem", []byte(key+text), added)))
	if !strings.HasPrefix(got, text) || strings.Count(got, "BEGIN") != 2 {
		t.Errorf("the bundle became %s", got)
	}
	store := must(WithRoots("/jdk/lib/security/cacerts", must(pkcs12.Passwordless.EncodeTrustStore(own, "")), added))
	read := keystore.New()
	if err := read.Load(bytes.NewReader(store), []byte("changeit")); err != nil || len(read.Aliases()) != 2 {
		t.Errorf("Java's store has %v: %v", read.Aliases(), err)
	}
}
